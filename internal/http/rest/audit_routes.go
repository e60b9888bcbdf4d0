package rest

// Audits names the use cases behind the audit and the doctor.
type Audits struct{}

func (a *api) auditRoutes() {}
