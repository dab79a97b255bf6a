SET 'table.exec.source.cdc-events-duplicate' = 'true';
SET 'table.exec.sink.upsert-materialize' = 'FORCE';
CREATE TABLE sales (shop STRING, qty INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '5' SECOND) WITH (
  'connector' = 'filesystem', 'path' = 'sales', 'format' = 'csv', 'source.monitor-interval' = '50ms',
  'scan.watermark.emit.strategy' = 'on-event');
CREATE TABLE owners (shop STRING, name STRING, PRIMARY KEY (shop) NOT ENFORCED) WITH (
  'connector' = 'filesystem', 'path' = 'owners', 'format' = 'debezium-json', 'source.monitor-interval' = '50ms');
CREATE TABLE totals (kind STRING, shop STRING, units INT, sizes BIGINT, most INT) WITH ('connector' = 'print');
CREATE TABLE owned (kind STRING, name STRING, qty INT) WITH ('connector' = 'print');
CREATE TABLE near (kind STRING, earlier INT, later INT) WITH ('connector' = 'print');
CREATE TABLE versions (kind STRING, qty INT, north_qty INT) WITH ('connector' = 'print');
CREATE TABLE best (kind STRING, qty INT, place BIGINT) WITH ('connector' = 'print');
CREATE TABLE firsts (kind STRING, shop STRING, qty INT) WITH ('connector' = 'print');
CREATE TABLE running (kind STRING, shop STRING, units INT) WITH ('connector' = 'print');
CREATE TABLE rises (kind STRING, shop STRING, lowest INT, highest INT) WITH ('connector' = 'print');
CREATE TABLE few (kind STRING, qty INT) WITH ('connector' = 'print');
CREATE TABLE sorted (kind STRING, qty INT) WITH ('connector' = 'print');
CREATE TABLE names (kind STRING, name STRING, shop STRING, PRIMARY KEY (name) NOT ENFORCED) WITH ('connector' = 'print');
CREATE VIEW latest AS SELECT shop, qty, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY ts DESC) AS place FROM sales) WHERE place = 1;
CREATE VIEW visitors AS SELECT 'north' AS shop, qty, ts FROM sales WHERE shop <> 'north';

INSERT INTO totals SELECT 'total', shop, SUM(qty), COUNT(DISTINCT qty), MAX(qty) FROM sales GROUP BY shop;

INSERT INTO owned SELECT 'owned', o.name, s.qty FROM sales s JOIN owners o ON s.shop = o.shop WHERE s.shop = 'south';

INSERT INTO near SELECT 'near', a.qty, b.qty FROM sales a JOIN sales b
ON a.shop = b.shop AND b.ts BETWEEN a.ts + INTERVAL '1' SECOND AND a.ts + INTERVAL '1' MINUTE;

INSERT INTO versions SELECT 'version', v.qty, l.qty
FROM visitors v JOIN latest FOR SYSTEM_TIME AS OF v.ts AS l ON v.shop = l.shop;

INSERT INTO best SELECT 'best', qty, place FROM (
  SELECT *, ROW_NUMBER() OVER (ORDER BY qty DESC) AS place FROM sales) WHERE place <= 2;

INSERT INTO firsts SELECT 'first', shop, qty FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY PROCTIME()) AS place FROM sales) WHERE place = 1;

INSERT INTO running SELECT 'running', shop,
  SUM(qty) OVER (PARTITION BY shop ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW) FROM sales;

INSERT INTO rises SELECT 'rise', shop, lowest, highest FROM sales MATCH_RECOGNIZE (
  PARTITION BY shop ORDER BY ts MEASURES A.qty AS lowest, LAST(B.qty) AS highest
  AFTER MATCH SKIP PAST LAST ROW PATTERN (A B+ C) DEFINE B AS B.qty > A.qty, C AS C.qty <= A.qty);

INSERT INTO few SELECT 'few', qty FROM sales LIMIT 5;

INSERT INTO sorted SELECT 'sorted', qty FROM (SELECT * FROM sales ORDER BY ts);

INSERT INTO names SELECT 'name', name, shop FROM owners;
