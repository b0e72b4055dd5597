SELECT * FROM shop.masked ORDER BY n
SELECT * FROM work.copied ORDER BY n
SELECT id, coalesce(label, '-'), amount, ratio, day, at, span, doc, list, raw FROM work.kinds ORDER BY id
SELECT * FROM work.joined ORDER BY id
TABLE work.totals
SELECT obj_description('work.kinds'::regclass)
