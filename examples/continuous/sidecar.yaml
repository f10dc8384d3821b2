# A pod whose second container profiles the first, and pushes to Pyroscope. Build that container's
# image yourself: a Debian base with jitscope's .deb and ca-certificates installed.
#
#   kubectl create secret generic pyroscope --from-literal=auth=USER:PASSWORD
#   kubectl apply -f sidecar.yaml
#   kubectl exec myapp -c jitscope -- jitscope report /periods
apiVersion: v1
kind: Pod
metadata:
  name: myapp
spec:
  shareProcessNamespace: true
  containers:
    - name: app
      image: myapp
    - name: jitscope
      image: jitscope
      command:
        - sh
        - -c
        # The recorder ends with the program, and the container is then started again.
        - |
          until pid=`pidof -s node`; do sleep 1; done
          exec jitscope record -p "$pid" -F 99 --every 15 --keep 20 -o /periods \
            --push https://pyroscope.example.com --label service_name=myapp --label pod="$POD"
      env:
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: JITSCOPE_PUSH_AUTH_FILE
          value: /secret/auth
      securityContext:
        capabilities:
          # SYS_PTRACE reads the program. Without PERFMON, the ptrace sampler takes over.
          add: [SYS_PTRACE, PERFMON]
      resources:
        limits:
          memory: 512Mi
      volumeMounts:
        - name: periods
          mountPath: /periods
        - name: secret
          mountPath: /secret
          readOnly: true
  volumes:
    - name: periods
      emptyDir:
        sizeLimit: 1Gi
    - name: secret
      secret:
        secretName: pyroscope
