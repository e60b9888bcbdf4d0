{{- $this := dict "root" . "component" "api" }}
apiVersion: v1
kind: Service
metadata: {{- include "doorbuster.metadata" $this | nindent 2 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "doorbuster.labels" $this | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
