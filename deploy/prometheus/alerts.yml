# Alerts for the jobs streamclust-worker and streamclust-trainer. The label `stream`, if the scrape
# sets one, keeps several services apart. Tested by `promtool test rules *_test.yml`.
groups:
  - name: streamclust-workers
    rules:
      - alert: StreamclustWorkerDown
        expr: up{job="streamclust-worker"} == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer."
          action: >-
            Any other workers have taken its partitions. The last line of its log says why it
            ended; exit codes 2 and 4 will not pass with a restart. With no such line, look for a
            kill for lack of memory.

      # A pod that has gone has no `up` at all, so this goes by what there was.
      - alert: StreamclustNoWorker
        expr: |
          (
            group by (stream) (last_over_time(up{job="streamclust-worker"}[6h]))
            unless group by (stream) (up{job="streamclust-worker"} == 1)
          )
          or absent(last_over_time(up{job="streamclust-worker"}[6h]))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so no record is answered.
          action: >-
            Read the last line of a worker's log, and start one. Nothing is lost while the input
            topic's retention lasts. If workers do run, check the scrape's job name and network.

      - alert: StreamclustNoPartitions
        expr: sum by (stream) (streamclust_partitions) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Workers run, but hold no partition.
          action: >-
            A worker's /readyz gives the reason. Usually Kafka is away or refuses the credentials.
            The workers carry on by themselves once it is back.

      # A worker that hangs, or cannot restore, keeps its partitions and no longer measures its lag.
      - alert: StreamclustNotReady
        expr: |
          streamclust_ready{job="streamclust-worker"} == 0
          unless on (stream) sum by (stream) (streamclust_partitions) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not ready, so its partitions are not answered."
          action: >-
            Its /readyz gives the reason. If its /healthz fails too, restart it; nothing is lost or
            answered twice.

      - alert: StreamclustStalledCommits
        expr: |
          streamclust_last_commit_age_seconds > 60
          and on (stream, instance) sum by (stream, instance) (streamclust_lag_messages) > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has input waiting, and commits nothing."
          action: >-
            If its /healthz fails, restart it; nothing is lost or answered twice. Otherwise its log
            names what Kafka refuses: look for too few in-sync replicas, a full disk or an access
            list.

      - alert: StreamclustRecovering
        expr: increase(streamclust_recoveries_total{job="streamclust-worker"}[10m]) > 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps going back to its last commit."
          action: >-
            Its log gives the cause each time. If it is being fenced, look for a second service on
            the same prefix, or pauses longer than session_timeout.

      - alert: StreamclustLag
        expr: |
          (sum by (stream, instance) (streamclust_lag_messages) > 100)
          / (sum by (stream, instance) (rate(streamclust_messages_total[5m])) > 0)
          > 60
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizeDuration }} of work waiting."
          action: >-
            If the lag is falling, wait. If not, use the librdkafka client, add workers up to the
            number of partitions, or send many records in a message. See docs/scale.md.

      # A worker skips as it starts, before its first scrape, which `increase` alone would miss.
      - alert: StreamclustInputLost
        expr: |
          sum by (stream) (increase(streamclust_skipped_offsets_total[1h])) > 0
          or sum by (stream) (
            streamclust_skipped_offsets_total and time() - process_start_time_seconds < 3600
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: Kafka deleted input before it was read.
          action: >-
            The worker's log gives the offsets. Send those records again if you still have them,
            and make the input topic's retention longer than any outage or lag.

  - name: streamclust-records
    rules:
      - alert: StreamclustSilentInput
        expr: |
          sum by (stream) (rate(streamclust_messages_total[5m])) == 0
          and sum by (stream) (streamclust_lag_messages) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No input has come for a quarter of an hour.
          action: >-
            Check the producers and the topic that they write. A producer's open transaction also
            hides all that follows it. If such pauses are normal, lengthen this rule's `for`.

      - alert: StreamclustRejects
        expr: |
          sum by (stream, reason) (rate(streamclust_rejected_total[5m]))
          / on (stream) group_left () (
            sum by (stream) (rate(streamclust_rejected_total[5m]))
            + sum by (stream) (rate(streamclust_records_total[5m]))
          )
          > 0.01
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are rejected as {{ $labels.reason }}."
          action: >-
            The .rejected topic holds each one, with the fault and its original bytes. Mend the
            producer, then send them again.

      # Some streams always have much that is new, so this also goes by the stream's own past.
      - alert: StreamclustNoveltySurge
        expr: |
          (
            (sum by (stream) (increase(streamclust_novel_total[5m])) >= 20)
            / sum by (stream) (increase(streamclust_records_total[5m]))
            > 0.05
          )
          unless (
            sum by (stream) (increase(streamclust_novel_total[5m]))
            / sum by (stream) (increase(streamclust_records_total[5m]))
            < 3
            * sum by (stream) (increase(streamclust_novel_total[6h] offset 15m))
            / sum by (stream) (increase(streamclust_records_total[6h] offset 15m))
          )
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are novel."
          action: >-
            The status page and the .events topic say which keys and fields. If it is a fault,
            give it a name with `streamclust label`. If it is the new normal, it is learnt and
            this ends by itself.

      # One device among a hundred cannot raise the stream's share of novel records to a surge.
      - alert: StreamclustIncident
        expr: sum by (stream) (streamclust_open_incidents) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Open incidents: {{ $value }}."
          action: >-
            The status page and the .events topic say which keys and fields. An incident also
            closes once its pattern is learnt, so read its reason before taking the fault for gone.

      # Against the field's own past, so that one device among many shows, and an optional field
      # does not.
      - alert: StreamclustMissingReadings
        expr: |
          (sum by (stream, field) (increase(streamclust_missing_readings_total[5m])) >= 3)
          / on (stream) group_left () sum by (stream) (increase(streamclust_records_total[5m]))
          > 10 * quantile_over_time(0.5, (
            sum by (stream, field) (rate(streamclust_missing_readings_total[5m]))
            / on (stream) group_left () (sum by (stream) (rate(streamclust_records_total[5m])) > 0)
          )[6h:5m])
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: >-
            {{ or $labels.field "A field past the first 100" }} has no reading in
            {{ $value | humanizePercentage }} of records.
          action: >-
            A sensor has gone blank or sends text such as ERR, or a producer has renamed the field.
            Records are still judged on their other fields. After three hours this is the new
            normal, and the alert ends.

      - alert: StreamclustLearningFrozen
        expr: max by (stream) (streamclust_frozen) == 1
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: Learning has been frozen for a day.
          action: >-
            Until it is resumed, each new pattern stays novel. If the freeze is not meant to last,
            use `streamclust clusters resume`.

  - name: streamclust-retraining
    rules:
      - alert: StreamclustTrainerDown
        expr: |
          group by (stream) (last_over_time(up{job="streamclust-trainer"}[1d]))
          unless group by (stream) (up{job="streamclust-trainer"} == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No trainer is running.
          action: >-
            Workers keep the model that they have. Read the last line of the trainer's log. With no
            such line, give it more memory than fit_megabytes.

      # The second term is for a failure before the trainer's first scrape.
      - alert: StreamclustRetrainingFailed
        expr: |
          (
            sum by (stream) (increase(streamclust_retrain_rounds_total{outcome="failed"}[1h])) > 0
            or sum by (stream) (
              streamclust_retrain_rounds_total{outcome="failed"}
              and ignoring (outcome) time() - process_start_time_seconds < 3600
            ) > 0
          )
          unless sum by (stream) (
            increase(streamclust_retrain_rounds_total{outcome=~"promoted|kept"}[1h])
          ) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Retraining has failed, and no round has succeeded for an hour.
          action: >-
            The trainer's log says how each stage ended. For timed_out or out_of_memory, raise
            fit_seconds or fit_megabytes, or lower sample_size. Try it with
            `streamclust retrain --once`.

      # Age alone is no fault: a model that no rival beats is kept.
      - alert: StreamclustStaleModel
        expr: |
          min by (stream) (streamclust_model_age_seconds) > 24 * 3600
          and sum by (stream) (rate(streamclust_windows_total[1h])) > 0
          unless sum by (stream) (
            increase(streamclust_retrain_rounds_total{outcome=~"promoted|kept"}[1d])
          ) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The model has not been tried on new windows for a day.
          action: >-
            If `streamclust models list` says that it is held, use `streamclust models release`.
            Otherwise the trainer is away or waits for labels, and its log says which.

      - alert: StreamclustModelNotServed
        expr: |
          streamclust_model_version
          != on (stream) group_left () max by (stream) (streamclust_published_version > 0)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} serves model {{ $value }}, not the published one."
          action: >-
            Its log says why it refuses the model. Give every worker the same window and features,
            or go back with `streamclust models rollback`.
