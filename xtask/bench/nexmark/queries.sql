-- q0: Every bid
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, price, ts, extra FROM bids;

-- q1: Prices in euros
CREATE TABLE dst (auction BIGINT, bidder BIGINT, euros DECIMAL(23, 3), ts TIMESTAMP(3), extra STRING) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, price * 0.908, ts, extra FROM bids;

-- q2: Bids on a few auctions
CREATE TABLE dst (auction BIGINT, price BIGINT) WITH ({sink});
INSERT INTO dst SELECT auction, price FROM bids WHERE auction % 123 = 0;

-- q3: Sellers in three states (join)
CREATE TABLE dst (name STRING, city STRING, state STRING, auction BIGINT) WITH ({sink});
INSERT INTO dst SELECT p.name, p.city, p.state, a.id
FROM auctions a JOIN people p ON p.id = a.seller
WHERE p.state IN ('CA', 'ID', 'OR') AND a.category = 10;

-- q4: Mean closing price (join, two aggregates)
CREATE TABLE dst (category BIGINT, mean_price BIGINT) WITH ({sink});
CREATE VIEW closing AS SELECT a.category, MAX(b.price) AS price
FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts >= a.ts AND b.ts <= a.expires
GROUP BY a.id, a.category;
INSERT INTO dst SELECT category, AVG(price) FROM closing GROUP BY category;

-- q5: Busiest auctions (sliding windows, join)
CREATE TABLE dst (auction BIGINT, bid_count BIGINT) WITH ({sink});
CREATE VIEW activity AS SELECT auction, window_start, window_end, COUNT(*) AS bid_count
FROM HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
GROUP BY auction, window_start, window_end;
CREATE VIEW peaks AS SELECT window_start, window_end, MAX(bid_count) AS most
FROM activity GROUP BY window_start, window_end;
INSERT INTO dst SELECT a.auction, a.bid_count FROM activity a JOIN peaks p
ON a.window_start = p.window_start AND a.window_end = p.window_end AND a.bid_count >= p.most;

-- q7: Highest bids (window, join)
CREATE TABLE dst (auction BIGINT, price BIGINT, bidder BIGINT, ts TIMESTAMP(3), extra STRING) WITH ({sink});
CREATE VIEW highest AS SELECT window_end AS ends, MAX(price) AS price
FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY window_start, window_end;
INSERT INTO dst SELECT b.auction, b.price, b.bidder, b.ts, b.extra
FROM bids b JOIN highest h ON b.price = h.price AND b.ts >= h.ends - INTERVAL '10' SECOND AND b.ts <= h.ends;

-- q8: New people who sell (window join)
CREATE TABLE dst (person BIGINT, name STRING, since TIMESTAMP(3)) WITH ({sink});
CREATE VIEW newcomers AS SELECT id, name, window_start, window_end
FROM TUMBLE(TABLE people, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY id, name, window_start, window_end;
CREATE VIEW sellers AS SELECT seller, window_start, window_end
FROM TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY seller, window_start, window_end;
INSERT INTO dst SELECT n.id, n.name, n.window_start FROM newcomers n JOIN sellers s
ON n.id = s.seller AND n.window_start = s.window_start AND n.window_end = s.window_end;

-- q9: Winning bids (join, top 1)
CREATE TABLE dst (id BIGINT, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  ts TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING,
  auction BIGINT, bidder BIGINT, price BIGINT, bid_ts TIMESTAMP(3), bid_extra STRING) WITH ({sink});
CREATE VIEW offers AS SELECT a.*, b.auction, b.bidder, b.price, b.ts AS bid_ts, b.extra AS bid_extra
FROM auctions a JOIN bids b ON b.auction = a.id AND b.ts >= a.ts AND b.ts <= a.expires;
INSERT INTO dst SELECT id, item, description, initial_bid, reserve, ts, expires, seller, category, extra,
  auction, bidder, price, bid_ts, bid_extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, bid_ts) AS place FROM offers)
WHERE place = 1;

-- q10: Bids into partitioned files
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING,
  bid_day STRING, bid_minute STRING) PARTITIONED BY (bid_day, bid_minute)
WITH ({csv}, 'sink.rolling-policy.rollover-interval' = '1min',
  'sink.partition-commit.trigger' = 'partition-time', 'sink.partition-commit.delay' = '1min',
  'sink.partition-commit.policy.kind' = 'success-file',
  'partition.time-extractor.timestamp-pattern' = '$bid_day $bid_minute:00');
INSERT INTO dst SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH:mm')
FROM bids;

-- q11: Bids in a session
CREATE TABLE dst (bidder BIGINT, bid_count BIGINT, starts TIMESTAMP(3), ends TIMESTAMP(3)) WITH ({sink});
INSERT INTO dst SELECT bidder, COUNT(*), SESSION_START(ts, INTERVAL '10' SECOND), SESSION_END(ts, INTERVAL '10' SECOND)
FROM bids GROUP BY SESSION(ts, INTERVAL '10' SECOND), bidder;

-- q12: Bids in a window of processing time
CREATE TABLE dst (bidder BIGINT, bid_count BIGINT, starts TIMESTAMP(3), ends TIMESTAMP(3)) WITH ({sink});
CREATE VIEW arrivals AS SELECT bidder, PROCTIME() AS arrived FROM bids;
INSERT INTO dst SELECT bidder, COUNT(*), window_start, window_end
FROM TUMBLE(TABLE arrivals, DESCRIPTOR(arrived), INTERVAL '10' SECOND) GROUP BY bidder, window_start, window_end;

-- q13: Bids with a side input (lookup join)
CREATE TABLE side_input (id BIGINT, label STRING) WITH ({side});
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), label STRING) WITH ({sink});
CREATE VIEW arrivals AS SELECT *, PROCTIME() AS arrived FROM bids;
INSERT INTO dst SELECT auction, bidder, price, ts, label
FROM arrivals JOIN side_input FOR SYSTEM_TIME AS OF arrivals.arrived ON MOD(auction, 10000) = id;

-- q14: Dear bids, with a function of one's own
CREATE FUNCTION count_char AS 'example.CountChar';
CREATE TABLE dst (auction BIGINT, bidder BIGINT, euros DECIMAL(23, 3), time_of_day STRING, ts TIMESTAMP(3),
  extra STRING, letters BIGINT) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, 0.908 * price,
  CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(ts) <= 6 OR HOUR(ts) >= 20 THEN 'night' ELSE 'other' END,
  ts, extra, count_char(extra, 'c')
FROM bids WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15: Distinct counts by day
CREATE TABLE dst (bid_day STRING, bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT,
  auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT) WITH ({sink});
INSERT INTO dst SELECT bid_day,
  COUNT(*), COUNT(*) FILTER (WHERE is_low), COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE is_low),
  COUNT(DISTINCT bidder) FILTER (WHERE is_middle), COUNT(DISTINCT bidder) FILTER (WHERE is_high),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE is_low),
  COUNT(DISTINCT auction) FILTER (WHERE is_middle), COUNT(DISTINCT auction) FILTER (WHERE is_high)
FROM graded_bids GROUP BY bid_day;

-- q16: Distinct counts by channel and day
CREATE TABLE dst (channel STRING, bid_day STRING, last_minute STRING,
  bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  bidders BIGINT, low_bidders BIGINT, middle_bidders BIGINT, high_bidders BIGINT,
  auctions BIGINT, low_auctions BIGINT, middle_auctions BIGINT, high_auctions BIGINT) WITH ({sink});
INSERT INTO dst SELECT channel, bid_day, MAX(DATE_FORMAT(ts, 'HH:mm')),
  COUNT(*), COUNT(*) FILTER (WHERE is_low), COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high),
  COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE is_low),
  COUNT(DISTINCT bidder) FILTER (WHERE is_middle), COUNT(DISTINCT bidder) FILTER (WHERE is_high),
  COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE is_low),
  COUNT(DISTINCT auction) FILTER (WHERE is_middle), COUNT(DISTINCT auction) FILTER (WHERE is_high)
FROM graded_bids GROUP BY channel, bid_day;

-- q17: Prices by auction and day (aggregate)
CREATE TABLE dst (auction BIGINT, bid_day STRING, bids BIGINT, low_bids BIGINT, middle_bids BIGINT, high_bids BIGINT,
  lowest BIGINT, highest BIGINT, mean_price BIGINT, total BIGINT) WITH ({sink});
INSERT INTO dst SELECT auction, bid_day,
  COUNT(*), COUNT(*) FILTER (WHERE is_low), COUNT(*) FILTER (WHERE is_middle), COUNT(*) FILTER (WHERE is_high),
  MIN(price), MAX(price), AVG(price), SUM(price)
FROM graded_bids GROUP BY auction, bid_day;

-- q18: A bidder's last bid (deduplication)
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  ts TIMESTAMP(3), extra STRING) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, price, channel, url, ts, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY bidder, auction ORDER BY ts DESC) AS place FROM bids)
WHERE place = 1;

-- q19: An auction's ten best bids (top N)
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  ts TIMESTAMP(3), extra STRING, place BIGINT) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, price, channel, url, ts, extra, place
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bids)
WHERE place <= 10;

-- q20: Bids with their auctions (join)
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING,
  bid_ts TIMESTAMP(3), bid_extra STRING, item STRING, description STRING, initial_bid BIGINT, reserve BIGINT,
  ts TIMESTAMP(3), expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING) WITH ({sink});
INSERT INTO dst SELECT b.*, a.item, a.description, a.initial_bid, a.reserve, a.ts, a.expires, a.seller, a.category, a.extra
FROM bids b JOIN auctions a ON a.id = b.auction AND a.category = 10;

-- q21: A channel's number (regular expression)
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, channel_id STRING) WITH ({sink});
CREATE VIEW sourced AS
SELECT *, LOWER(channel) AS site, REGEXP_EXTRACT(url, '(^|&)channel_id=([^&]*)', 2) AS id_in_url FROM bids;
INSERT INTO dst SELECT auction, bidder, price, channel,
  CASE site WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3' ELSE id_in_url END
FROM sourced WHERE id_in_url IS NOT NULL OR site IN ('apple', 'baidu', 'facebook', 'google');

-- q22: The folders of a URL
CREATE TABLE dst (auction BIGINT, bidder BIGINT, price BIGINT, channel STRING,
  top_folder STRING, middle_folder STRING, last_folder STRING) WITH ({sink});
INSERT INTO dst SELECT auction, bidder, price, channel,
  SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bids;

-- q23: Bids by people who also sell (two joins)
CREATE TABLE dst (bidder BIGINT, price BIGINT, channel STRING, url STRING, bid_extra STRING,
  person BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, person_extra STRING,
  item STRING, description STRING, initial_bid BIGINT, reserve BIGINT, ts TIMESTAMP(3), expires TIMESTAMP(3),
  seller BIGINT, category BIGINT, extra STRING) WITH ({sink});
INSERT INTO dst SELECT b.bidder, b.price, b.channel, b.url, b.extra, p.id, p.name, p.email, p.card, p.city, p.state, p.extra,
  a.item, a.description, a.initial_bid, a.reserve, a.ts, a.expires, a.seller, a.category, a.extra
FROM bids b JOIN people p ON b.bidder = p.id JOIN auctions a ON b.bidder = a.seller;
