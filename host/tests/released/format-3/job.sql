SET 'mqflow.replicas.partitions' = '1';
SET 'table.local-time-zone' = 'UTC';
CREATE TABLE sales (shop STRING, amount INT, seconds INT,
  ts AS TO_TIMESTAMP_LTZ(seconds, 0), WATERMARK FOR ts AS ts)
WITH ('connector' = 'kafka', 'topic' = 'sample-sales', 'format' = 'csv',
  'properties.bootstrap.servers' = '${brokers}', 'properties.group.id' = 'sample',
  'scan.startup.mode' = 'earliest-offset');
SELECT shop, SUM(amount) FROM TUMBLE(TABLE sales, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
GROUP BY shop, window_start, window_end;
