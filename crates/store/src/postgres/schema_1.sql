-- One row for each process that may write. Deleting it frees every lease that the process held.
CREATE TABLE tenures (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ends_at timestamptz NOT NULL
);

-- JSON is kept as text, since jsonb can hold no NUL and reorders keys.
CREATE TABLE threads (
    id         text COLLATE "C" PRIMARY KEY,
    owner      text NOT NULL,
    -- The thread itself, or the topmost one above a sub-agent.
    root       text COLLATE "C" NOT NULL,
    parent     text COLLATE "C",
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    source     text NOT NULL,
    originator text,
    preview    text NOT NULL,
    archived   boolean NOT NULL DEFAULT false,
    cwd        text NOT NULL,
    provider   text NOT NULL,
    name       text,
    -- The whole ThreadInfo. Appends change only the updated_at and preview columns, so those win.
    info       text NOT NULL,
    -- Counts the changes to info.
    revision   bigint NOT NULL DEFAULT 0,
    epoch      bigint NOT NULL DEFAULT 0,
    holder     bigint REFERENCES tenures ON DELETE SET NULL,
    next_seq   bigint NOT NULL DEFAULT 0
);
CREATE INDEX threads_by_creation ON threads (owner, archived, created_at, id);
CREATE INDEX threads_by_update ON threads (owner, archived, updated_at, id);
CREATE INDEX threads_by_root ON threads (root);
CREATE INDEX threads_by_holder ON threads (holder) WHERE holder IS NOT NULL;

CREATE TABLE records (
    thread text COLLATE "C" NOT NULL REFERENCES threads ON DELETE CASCADE,
    seq    bigint NOT NULL,
    kind   smallint NOT NULL,
    body   text NOT NULL,
    PRIMARY KEY (thread, seq)
);

CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql AS $$
    SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint
$$;

-- Who asks: a user, narrowed to one thread and its sub-agents if `_root` is not null.
CREATE FUNCTION is_visible(_thread threads, _owner text, _root text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT _thread.owner = _owner AND (_root IS NULL OR _thread.root = _root)
$$;

CREATE FUNCTION is_current(_tenure bigint) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (SELECT FROM tenures WHERE id = _tenure AND ends_at > clock_timestamp())
$$;

-- With no tenure there is nothing to outlive.
CREATE FUNCTION expect_current(_tenure bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF _tenure IS NOT NULL AND NOT is_current(_tenure) THEN RAISE 'the lease has run out' USING ERRCODE = 'LT003'; END IF;
END $$;

CREATE FUNCTION lock_thread(_id text, _owner text, _root text) RETURNS threads LANGUAGE plpgsql AS $$
DECLARE locked threads;
BEGIN
    SELECT * INTO locked FROM threads t WHERE id = _id AND is_visible(t, _owner, _root) FOR NO KEY UPDATE;
    IF NOT FOUND THEN RAISE 'no such thread' USING ERRCODE = 'LT001'; END IF;
    RETURN locked;
END $$;

CREATE FUNCTION lock_unleased(_id text, _owner text, _root text) RETURNS threads LANGUAGE plpgsql AS $$
DECLARE locked threads := lock_thread(_id, _owner, _root);
BEGIN
    IF is_current(locked.holder) THEN RAISE 'the thread has a writer' USING ERRCODE = 'LT002'; END IF;
    RETURN locked;
END $$;

-- The fence: the epoch, the holder and the clock are checked under the lock that a takeover also needs.
CREATE FUNCTION lock_leased(_id text, _owner text, _root text, _tenure bigint, _epoch bigint)
RETURNS threads LANGUAGE plpgsql AS $$
DECLARE locked threads := lock_thread(_id, _owner, _root);
BEGIN
    IF locked.epoch <> _epoch OR locked.holder IS DISTINCT FROM _tenure OR NOT is_current(_tenure) THEN
        RAISE 'the lease is lost' USING ERRCODE = 'LT003';
    END IF;
    RETURN locked;
END $$;

CREATE FUNCTION claim_thread(_id text, _owner text, _root text, _tenure bigint, OUT _epoch bigint, OUT _next bigint)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_unleased(_id, _owner, _root), expect_current(_tenure);
    UPDATE threads SET epoch = epoch + 1, holder = _tenure WHERE id = _id RETURNING epoch, next_seq INTO _epoch, _next;
END $$;

-- The caller has the thread's row locked.
CREATE FUNCTION add_records(_id text, _first bigint, _kinds smallint[], _bodies text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO records
    SELECT _id, _first + place - 1, kind, body FROM unnest(_kinds, _bodies) WITH ORDINALITY AS added (kind, body, place);
END $$;

CREATE FUNCTION append_records(
    _id text, _owner text, _root text, _tenure bigint, _epoch bigint,
    _first bigint, _kinds smallint[], _bodies text[], _preview text, _release boolean
) RETURNS void LANGUAGE plpgsql AS $$
DECLARE locked threads := lock_leased(_id, _owner, _root, _tenure, _epoch);
BEGIN
    IF cardinality(_kinds) > 0 AND locked.next_seq <> _first THEN
        RAISE 'the log does not end there' USING ERRCODE = 'LT003';
    END IF;
    PERFORM add_records(_id, _first, _kinds, _bodies);
    UPDATE threads SET
        next_seq = next_seq + cardinality(_kinds),
        holder = CASE WHEN NOT _release THEN holder END,
        preview = CASE WHEN preview = '' THEN _preview ELSE preview END,
        -- Kinds 0 and 1 start and end a turn.
        updated_at = CASE WHEN _kinds && '{0,1}' THEN greatest(updated_at, now_ms()) ELSE updated_at END
    WHERE id = _id;
END $$;

CREATE FUNCTION truncate_records(_id text, _owner text, _root text, _tenure bigint, _epoch bigint, _first bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_leased(_id, _owner, _root, _tenure, _epoch);
    DELETE FROM records WHERE thread = _id AND seq >= _first;
    UPDATE threads SET
        next_seq = least(next_seq, _first),
        -- It came from the first message, which is of kind 3.
        preview = CASE WHEN EXISTS (SELECT FROM records WHERE thread = _id AND kind = 3) THEN preview ELSE '' END
    WHERE id = _id;
END $$;

CREATE FUNCTION create_thread(
    _id text, _owner text, _root text, _tenure bigint, _parent text, _created bigint, _updated bigint, _source text,
    _originator text, _preview text, _archived boolean, _cwd text, _provider text, _name text, _info text,
    _kinds smallint[], _bodies text[]
) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM expect_current(_tenure);
    INSERT INTO threads (
        id, owner, root, parent, created_at, updated_at, source, originator, preview, archived, cwd, provider, name,
        info, next_seq
    ) VALUES (
        _id, _owner, coalesce(_root, _id), _parent, _created, _updated, _source, _originator, _preview, _archived, _cwd,
        _provider, _name, _info, cardinality(_kinds)
    );
    PERFORM add_records(_id, 0, _kinds, _bodies);
END $$;
