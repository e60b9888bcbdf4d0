{{- range $component := list "api" "worker" }}
{{- $this := dict "root" $ "component" $component }}
{{- $values := get $.Values $component }}
{{- $port := eq $component "api" | ternary "http" "metrics" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "doorbuster.deployment" $this }}
  labels: {{- include "doorbuster.labels" $this | nindent 4 }}
spec:
  {{- if not ($values.autoscaling).enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  selector:
    matchLabels: {{- include "doorbuster.labels" $this | nindent 6 }}
  template:
    metadata:
      labels: {{- include "doorbuster.labels" $this | nindent 8 }}
      annotations: {{ toJson $.Values.podAnnotations }}
    spec:
      {{- include "doorbuster.pod" $this | nindent 6 }}
      # After its delay an API has 25 s for the requests in flight.
      terminationGracePeriodSeconds: {{ add 45 ($values.shutdownDelaySeconds | default 0) }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "doorbuster.labels" $this | nindent 14 }}
      # It does nothing if the schema is current. While an earlier build runs it fails, and is started again.
      initContainers:
        - {{- include "doorbuster.container" (dict "root" $ "component" "migrate") | nindent 10 }}
          command: [doorbuster, migrate]
          resources: {{ toJson $values.resources }}
      containers:
        - {{- include "doorbuster.container" $this | nindent 10 }}
            {{- include "doorbuster.memory" $this | nindent 12 }}
            - {name: DOORBUSTER_MIGRATE, value: "false"}
            - {name: DOORBUSTER_METRICS_ADDR, value: ":9090"}
            {{- if eq $component "api" }}
            - {name: DOORBUSTER_HTTP_ADDR, value: ":8080"}
            - {name: DOORBUSTER_SHUTDOWN_DELAY, value: "{{ $values.shutdownDelaySeconds }}s"}
            {{- end }}
          command: [{{ $component }}]
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if eq $component "api" }}
            - {name: http, containerPort: 8080}
            {{- end }}
          resources: {{ toJson $values.resources }}
          startupProbe: {httpGet: {path: /healthz, port: {{ $port }}}, periodSeconds: 2, failureThreshold: 90}
          # Patient, since an API may be slow to answer in a rush.
          livenessProbe: {httpGet: {path: /healthz, port: {{ $port }}}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: {{ $port }}}, periodSeconds: 2, timeoutSeconds: 4, failureThreshold: 2}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "doorbuster.metadata" $this | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "doorbuster.labels" $this | nindent 6 }}
{{- end }}
