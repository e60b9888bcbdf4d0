{{/* These take a dict of the chart's root and a component. */}}

{{- define "doorbuster.name" -}}
{{ .root.Release.Name | trunc 50 | trimSuffix "-" }}-{{ .component }}
{{- end }}

{{/*
Builds of different schemas cannot run side by side. The schema is part of a Deployment's name, so
that an upgrade to another one deletes all the old pods at once. Any other upgrade is a rolling one.
*/}}
{{- define "doorbuster.deployment" -}}
{{ include "doorbuster.name" . }}-{{ index .root.Chart.Annotations "doorbuster/schema" }}
{{- end }}

{{- define "doorbuster.labels" -}}
app.kubernetes.io/name: doorbuster
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "doorbuster.metadata" -}}
name: {{ include "doorbuster.name" . }}
labels: {{- include "doorbuster.labels" . | nindent 2 }}
{{- end }}

{{- define "doorbuster.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ toJson .root.Values.nodeSelector }}
tolerations: {{ toJson .root.Values.tolerations }}
volumes:
  - {name: secrets, secret: {secretName: {{ .root.Values.secret.name | quote }}, defaultMode: 288}}
  - {name: tmp, emptyDir: {}}
{{- end }}

{{/* It ends in the list of variables, so that a caller can add more. */}}
{{- define "doorbuster.container" -}}
name: {{ .component }}
image: "{{ .root.Values.image.repository }}:{{ .root.Values.image.tag }}"
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
volumeMounts:
  - {name: secrets, mountPath: /secrets, readOnly: true}
  - {name: tmp, mountPath: /tmp}
env:
  {{- range .root.Values.secret.keys }}
  - {name: DOORBUSTER_{{ . }}_FILE, value: /secrets/{{ . }}}
  {{- end }}
  {{- range $name, $value := .root.Values.settings }}
  - {name: DOORBUSTER_{{ $name }}, value: {{ kindIs "float64" $value | ternary (int64 $value) $value | quote }}}
  {{- end }}
  {{- range $name, $value := .root.Values.env }}
  - {name: {{ $name }}, value: {{ $value | quote }}}
  {{- end }}
{{- end }}

{{/*
Go does not know its container's memory limit, so this tells it, and lets an API take only as many
connections as fit: in an overload each needs about 75 kB. What the values set wins.
*/}}
{{- define "doorbuster.memory" -}}
{{- with (((get .root.Values .component).resources).limits).memory }}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]*$" (toString .) }}
{{- $bytes := mulf (trimSuffix $unit (toString .)) (get $units $unit | required "write the memory limit like 1Gi or 512Mi") | int64 }}
{{- if not (hasKey $.root.Values.env "GOMEMLIMIT") }}
- {name: GOMEMLIMIT, value: "{{ div (mul $bytes 85) 100 }}"}
{{- end }}
{{- range $name, $each := dict "MAX_CONNECTIONS" 131072 "MAX_STREAMS" 262144 }}
{{- if and (eq $.component "api") (not (hasKey $.root.Values.settings $name)) }}
- {name: DOORBUSTER_{{ $name }}, value: "{{ div $bytes $each }}"}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
