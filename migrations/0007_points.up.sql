CREATE TABLE point_balances (
    user_id text COLLATE "C" PRIMARY KEY,
    balance bigint NOT NULL CHECK (balance >= 0)
);

-- Append-only. A user's entries add up to their balance.
CREATE TABLE point_entries (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    user_id    text COLLATE "C" NOT NULL,
    amount     bigint NOT NULL,
    kind       text COLLATE "C" NOT NULL CHECK (kind IN ('shop', 'import', 'claim', 'refund', 'check_in')),
    ref        text COLLATE "C" NOT NULL, -- the shop's reference, or the claim's id
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_id, id),
    UNIQUE (user_id, kind, ref)
);
