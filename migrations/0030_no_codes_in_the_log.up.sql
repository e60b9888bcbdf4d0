-- Viewers read the action log, and an edit of a shared code wrote both codes into it, each cut at 60 characters.
UPDATE actions SET detail = regexp_replace(detail, '(^|; )code from "([^"\\]|\\.?){0,59}"? to "([^"\\]|\\.?){0,59}"?(?=; |$)', '\1code changed')
WHERE action = 'coupon.edit' AND detail LIKE '%code from "%';
