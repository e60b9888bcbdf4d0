apiVersion: v2
name: doorbuster
description: Flash sales, on a Redis and a PostgreSQL that you already run
version: 2.0.0
kubeVersion: ">=1.23.0-0"
annotations:
  doorbuster/schema: "46" # of the image that goes with this chart
