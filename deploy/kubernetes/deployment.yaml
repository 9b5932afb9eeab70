apiVersion: apps/v1
kind: Deployment
metadata:
  name: langid
spec:
  selector:
    matchLabels: {app: langid}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: langid}
    spec:
      # The pause below, 25 s for the calls under way, and their last results.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # Or the Service would add LANGID_ variables of its own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: langid}
      containers:
        - name: langid
          image: langid
          env:
            # The default follows a CPU limit, and without one is all of the node's cores.
            - name: LANGID_WORKERS
              valueFrom:
                resourceFieldRef: {resource: requests.cpu}
            - {name: LANGID_TLS_CERT, value: /tls/tls.crt}
            - {name: LANGID_TLS_KEY, value: /tls/tls.key}
            # The kubelet's gRPC probes cannot speak TLS. This port serves health and nothing else.
            - {name: LANGID_HEALTH, value: "0.0.0.0:50052"}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            # No CPU limit: throttling would add to every vote's latency.
            requests: {cpu: "2", memory: 1536Mi}
            limits: {memory: 2Gi}
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
            failureThreshold: 2
          livenessProbe:
            grpc: {port: 50052}
            periodSeconds: 10
            timeoutSeconds: 3
          lifecycle:
            # Lets clients drop this pod before its port closes.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # No subPath: the kubelet would not deliver a renewed certificate.
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: langid-tls}
