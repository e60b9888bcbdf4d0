package rest

// Records names the use cases behind reports, exports and audiences.
type Records struct{}

func (a *api) recordRoutes() {}
