# Not in kustomization.yaml, since only a cluster with the Prometheus Operator knows this kind.
# Add the labels that your Prometheus's podMonitorSelector asks for, then: kubectl apply -f
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: langid
  labels: {app: langid}
spec:
  selector:
    matchExpressions:
      - {key: app, operator: In, values: [langid, langid-bridge]}
  # Makes the jobs langid and langid-bridge, which the rules and the dashboard expect.
  jobLabel: app
  podMetricsEndpoints:
    - {port: metrics, interval: 15s}
