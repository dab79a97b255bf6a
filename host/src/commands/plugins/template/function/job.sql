-- Calls each of the three functions, and prints the results.
SET 'table.dml-sync' = 'true';

CREATE FUNCTION mask AS 'com.example.Mask';
CREATE FUNCTION words AS 'com.example.Words';
CREATE FUNCTION mean AS 'com.example.Mean';

CREATE VIEW notes AS
SELECT * FROM (VALUES ('4111222233334444', 'green tea', 3), ('5500111122223333', 'milk', 4))
AS t (card, note, stars);

CREATE TABLE masked (card STRING) WITH ('connector' = 'print');
CREATE TABLE lengths (word STRING, letters INT) WITH ('connector' = 'print');
CREATE TABLE rating (stars DOUBLE) WITH ('connector' = 'print');

INSERT INTO masked SELECT mask(card, 4) FROM notes;
INSERT INTO lengths SELECT word, letters FROM notes, LATERAL TABLE(words(note));
INSERT INTO rating SELECT mean(stars) FROM notes;
