# Runs the cg example on four pods, one rank in each. Fill in WEFT_TOKEN and IMAGE with
# envsubst, as docs/kubernetes.md shows. weft refuses the token as it stands here.
apiVersion: v1
kind: Secret
metadata:
  name: cg
stringData:
  token: "${WEFT_TOKEN}"
---
# This gives the pods the names cg-0.cg, cg-1.cg and so on.
apiVersion: v1
kind: Service
metadata:
  name: cg
spec:
  clusterIP: None
  publishNotReadyAddresses: true # Ranks must find each other before any is ready.
  selector:
    job-name: cg
---
apiVersion: batch/v1
kind: Job
metadata:
  name: cg
spec:
  completionMode: Indexed # A pod's index is its rank.
  completions: 4
  parallelism: 4 # All ranks must run at once.
  backoffLimit: 0 # A new pod cannot join a job that has started.
  template:
    spec:
      subdomain: cg # the Service's name
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: cg
          image: "${IMAGE}"
          args: ["-n", "200"]
          env:
            - name: WEFT_RENDEZVOUS
              value: cg-0.cg:7400
            - name: WEFT_SIZE
              value: "4" # the same as completions and parallelism
            - name: WEFT_TOKEN_FILE
              value: /secret/token
            - name: WEFT_NETWORK
              value: tls # or tcp, which is faster and does not encrypt
          resources:
            requests:
              cpu: "1"
          volumeMounts:
            - name: secret
              mountPath: /secret
              readOnly: true
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
      volumes:
        - name: secret
          secret:
            secretName: cg
