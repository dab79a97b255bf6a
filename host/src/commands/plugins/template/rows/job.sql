-- Keeps an updating result with the new connector, then scans it, and then looks rows up in it.
SET 'table.dml-sync' = 'true';

CREATE TABLE numbers (
  n INT,
  parity AS IF(MOD(n, 2) = 0, 'even', 'odd'),
  seen_at AS PROCTIME()
) WITH (
  'connector' = 'datagen',
  'fields.n.kind' = 'sequence',
  'fields.n.start' = '1',
  'fields.n.end' = '3'
);

CREATE TABLE sums (parity STRING PRIMARY KEY NOT ENFORCED, total INT) WITH (
  'connector' = '{{name}}',
  'path' = 'sums'
);

CREATE TABLE screen (what STRING, total INT) WITH ('connector' = 'print');

INSERT INTO sums SELECT parity, SUM(n) FROM numbers GROUP BY parity;
INSERT INTO screen SELECT * FROM sums;
INSERT INTO screen
SELECT CONCAT('like ', CAST(n AS STRING)), sums.total
FROM numbers JOIN sums FOR SYSTEM_TIME AS OF numbers.seen_at ON numbers.parity = sums.parity;
