# A coordinator and four sites as a JobSet, with no MPI. This file has not been run on a cluster.
#
# IMAGE needs laconic and a shell. The claim "training" must be ReadWriteMany, and holds part-0.svm to
# part-3.svm. All pods can read all invites there, which suits pods that trust each other.
# A pod that fails is restarted alone, and the run carries on.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: laconic
spec:
  network:
    enableDNSHostnames: true
  replicatedJobs:
    - name: coordinator
      template:
        spec:
          completions: 1
          parallelism: 1
          backoffLimit: 5
          template:
            spec:
              restartPolicy: OnFailure
              containers:
                - name: coordinator
                  image: IMAGE
                  command:
                    - laconic
                    - coordinate
                    - --sites=0,1,2,3
                    - --state=/training/job
                    - --listen=:4222
                    - --advertise=laconic-coordinator-0-0.laconic
                    - --output=/training/parts.model
                  volumeMounts:
                    - {name: training, mountPath: /training}
              volumes:
                - name: training
                  persistentVolumeClaim: {claimName: training}
    - name: sites
      template:
        spec:
          completions: 4
          parallelism: 4
          backoffLimit: 20
          template:
            spec:
              restartPolicy: OnFailure
              containers:
                - name: site
                  image: IMAGE
                  command:
                    - sh
                    - -c
                    - |
                      site=$JOB_COMPLETION_INDEX
                      until [ -e /training/job/$site.invite ]; do sleep 1; done
                      exec laconic join /training/job/$site.invite /training/part-$site.svm --state /training/site-$site -o /tmp/parts.model
                  resources:
                    limits: {cpu: "8", memory: 16Gi}
                  volumeMounts:
                    - {name: training, mountPath: /training}
              volumes:
                - name: training
                  persistentVolumeClaim: {claimName: training}
