# The bridge, for SIPREC over mutual TLS. It needs three secrets:
#   langid-bridge      url and secret, for the webhook, and short-list-url if you want short lists
#   langid-bridge-tls  tls.crt and tls.key, and ca.crt, which signs the senders' certificates
#   langid-tls         ca.crt, which signs the server's certificate for the name "langid"
apiVersion: apps/v1
kind: Deployment
metadata:
  name: langid-bridge
spec:
  # A session stays with one pod. Give a sender both nodes' addresses, as one recorder's failover.
  replicas: 2
  selector:
    matchLabels: {app: langid-bridge}
  strategy:
    # A new pod needs the ports of the one that it replaces.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
  template:
    metadata:
      labels: {app: langid-bridge}
    spec:
      # A Service cannot carry a range of RTP ports, and would hide the media's source.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      # 25 s for the calls under way, and their last posts.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bridge
          image: langid
          args: [bridge]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: LANGID_SIPREC_TLS, value: "$(POD_IP):5061"}
            # Over mutual TLS too, so ca.crt must also sign the certificate of whatever confirms.
            - {name: LANGID_CONFIRM, value: "$(POD_IP):9094"}
            - {name: LANGID_METRICS, value: "$(POD_IP):9465"}
            - {name: LANGID_TLS_CERT, value: /tls/tls.crt}
            - {name: LANGID_TLS_KEY, value: /tls/tls.key}
            - {name: LANGID_TLS_CLIENT_CA, value: /tls/ca.crt}
            - {name: LANGID_SERVER, value: "langid:50051"}
            - {name: LANGID_SERVER_CA, value: /server/ca.crt}
            - name: LANGID_WEBHOOK
              valueFrom:
                secretKeyRef: {name: langid-bridge, key: url}
            - name: LANGID_WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: {name: langid-bridge, key: secret}
            - name: LANGID_SHORT_LIST_WEBHOOK
              valueFrom:
                secretKeyRef: {name: langid-bridge, key: short-list-url, optional: true}
          ports:
            - {name: sips, containerPort: 5061}
            - {name: confirm, containerPort: 9094}
            - {name: metrics, containerPort: 9465}
          resources:
            # At most, each of 200 calls keeps two minutes of audio for a replay: 770 MB.
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 1536Mi}
          readinessProbe:
            tcpSocket: {port: sips}
            periodSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: server, mountPath: /server, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: langid-bridge-tls}
        - name: server
          secret:
            secretName: langid-tls
            items: [{key: ca.crt, path: ca.crt}]
