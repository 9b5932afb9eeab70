apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: langid
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: langid}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        # Low, because calls come in bursts and one replica must be able to take another's.
        target: {type: Utilization, averageUtilization: 35}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 900}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: langid
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: langid}
