// Command worker drains Doorbuster's queues into PostgreSQL and looks after live stock.
package main

import "doorbuster/internal/app"

func main() { app.Main(app.RunWorker) }
