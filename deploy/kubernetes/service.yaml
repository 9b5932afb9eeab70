# Headless, so that a client with round_robin, or a proxy, balances calls and not connections.
apiVersion: v1
kind: Service
metadata:
  name: langid
  labels: {app: langid}
spec:
  clusterIP: None
  selector: {app: langid}
  ports:
    - {name: grpc, port: 50051}
    - {name: metrics, port: 9464}
