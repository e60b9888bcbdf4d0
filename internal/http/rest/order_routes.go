package rest

// Orders names the use cases behind holds, redemption and points.
type Orders struct{}

func (a *api) orderRoutes() {}
