-- Writes three rows with the new connector, then reads them back and prints them.
SET 'table.dml-sync' = 'true';

CREATE TABLE numbers (id INT) WITH (
  'connector' = 'datagen',
  'fields.id.kind' = 'sequence',
  'fields.id.start' = '1',
  'fields.id.end' = '3'
);

CREATE TABLE squares (id INT, square INT) WITH (
  'connector' = '{{name}}',
  'path' = 'squares.log',
  'bounded' = 'true',
  'format' = 'json'
);

CREATE TABLE screen (id INT, square INT) WITH ('connector' = 'print');

INSERT INTO squares SELECT id, id * id FROM numbers;
INSERT INTO screen SELECT * FROM squares;
