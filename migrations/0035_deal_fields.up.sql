ALTER TABLE coupons
    ADD COLUMN guests    boolean NOT NULL DEFAULT false, -- whoever proves an e-mail address may claim
    ADD COLUMN mail      boolean NOT NULL DEFAULT false, -- users whose ids are addresses are told by mail
    ADD COLUMN image_url text    NOT NULL DEFAULT '',
    ADD COLUMN use_url   text    NOT NULL DEFAULT '';
