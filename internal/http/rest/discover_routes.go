package rest

// Discovery names the use cases behind what helps shoppers find sales.
type Discovery struct{}

func (a *api) discoverRoutes() {}
