{{- $this := dict "root" . "component" "migrate" }}
apiVersion: batch/v1
kind: Job
metadata: {{- include "doorbuster.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "doorbuster.labels" $this | nindent 8 }}
    spec:
      {{- include "doorbuster.pod" $this | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "doorbuster.container" $this | nindent 10 }}
          command: [doorbuster, migrate]
