package rest

// Notices names the use cases behind event streams, the inbox and webhooks.
type Notices struct{}

func (a *api) noticeRoutes() {}
