-- The price in points that an entry's user has agreed to. It is NULL if the request named none, and then any price is paid.
ALTER TABLE entries ADD points_cost bigint;
