// Command api serves Doorbuster's HTTP API.
package main

import "doorbuster/internal/app"

func main() { app.Main(app.RunAPI) }
