-- What bench/optimising.py trains SQLite on. It is measured on other tables and queries.
CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT, city INTEGER);
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, amount REAL, day INTEGER);
INSERT INTO customers SELECT value, printf('%s-%d', hex(value * 31 % 9973), value), value % 211
  FROM generate_series(1, 10000);
INSERT INTO orders SELECT NULL, value * 613 % 10000 + 1, value % 977 / 4.0, value * 17 % 365
  FROM generate_series(1, 40000);
CREATE INDEX by_name ON customers(name);
CREATE INDEX by_customer ON orders(customer, day);
SELECT city, count(*), round(sum(amount)) FROM customers JOIN orders ON customer = customers.id
  GROUP BY city ORDER BY 3 DESC, 1 LIMIT 3;
SELECT min(name), count(DISTINCT city) FROM customers WHERE name LIKE '%33%';
UPDATE orders SET amount = amount * 2 WHERE day < 90;
DELETE FROM orders WHERE id % 7 = 0;
SELECT count(*) FROM customers c WHERE EXISTS (SELECT 1 FROM orders WHERE customer = c.id AND day > 300);
