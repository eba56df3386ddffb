-- Whoever locks both a thread's row and its task's takes the thread's first.
CREATE TABLE tasks (
    id         text COLLATE "C" PRIMARY KEY REFERENCES threads ON DELETE CASCADE,
    repository text NOT NULL,
    ref        text NOT NULL,
    pushes     boolean NOT NULL,
    -- The commit that the ref stood for when it was first checked out.
    base       text,
    -- The turn that is open in the log, and how the one before it ended.
    turn       text,
    cancelled  boolean NOT NULL DEFAULT false,
    outcome    text,
    -- Since when it has needed a worker. Null once the last turn has ended and its branch is pushed.
    due        timestamptz,
    holder     bigint REFERENCES tenures ON DELETE SET NULL,
    epoch      bigint NOT NULL DEFAULT 0,
    attempts   int NOT NULL DEFAULT 0,
    waits_on   text NOT NULL DEFAULT '[]',
    problem    text,
    branch     text
);
CREATE INDEX tasks_by_due ON tasks (due) WHERE due IS NOT NULL;
CREATE INDEX tasks_by_holder ON tasks (holder) WHERE holder IS NOT NULL;

-- The workspace, as a patch on the task's base.
CREATE TABLE checkpoints (
    task  text COLLATE "C" PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
    patch bytea NOT NULL
);

-- What users have said. The input becomes null in the same commit that puts it in the log.
CREATE TABLE messages (
    task      text COLLATE "C" REFERENCES tasks ON DELETE CASCADE,
    client_id text,
    place     bigint GENERATED ALWAYS AS IDENTITY,
    turn      text NOT NULL,
    input     text,
    PRIMARY KEY (task, client_id)
);

-- Answers and other messages of the protocol that mean something only to one run of a task.
CREATE TABLE signals (
    task  text COLLATE "C" REFERENCES tasks ON DELETE CASCADE,
    place bigint GENERATED ALWAYS AS IDENTITY,
    epoch bigint NOT NULL,
    line  text NOT NULL,
    PRIMARY KEY (task, place)
);

-- What one run of a task has told, in numbered batches of lines. They are dropped soon after the run.
CREATE TABLE events (
    task    text COLLATE "C" REFERENCES tasks ON DELETE CASCADE,
    epoch   bigint,
    batch   bigint,
    told_at timestamptz NOT NULL DEFAULT now(),
    lines   text NOT NULL,
    PRIMARY KEY (task, epoch, batch)
);

-- Kind 1 ends a turn, and kind 9 is the receipt for a message.
CREATE FUNCTION note_record() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF new.kind = 1 THEN
        UPDATE tasks SET turn = NULL, waits_on = '[]', outcome = substring(new.body FROM '"status":"(\w+)"')
        WHERE id = new.thread;
    ELSE
        UPDATE messages SET input = NULL, turn = new.body::json #>> '{receipt,turnId}'
        WHERE task = new.thread AND client_id = new.body::json #>> '{receipt,clientId}';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER note_record AFTER INSERT ON records FOR EACH ROW WHEN (new.kind IN (1, 9)) EXECUTE FUNCTION note_record();

CREATE FUNCTION hint(_topic text, _task text) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('latigo', concat_ws(' ', _topic, _task))
$$;

-- Gives the open turn, and begins one if there is none. The caller has both rows locked.
CREATE FUNCTION open_turn(_task text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE _turn text := (SELECT turn FROM tasks WHERE id = _task);
BEGIN
    IF _turn IS NOT NULL THEN RETURN _turn; END IF;
    _turn := gen_random_uuid();
    INSERT INTO records SELECT id, next_seq, 0, format('{"turnStarted":{"id":"%s","atMs":%s}}', _turn, now_ms())
    FROM threads WHERE id = _task;
    UPDATE threads SET next_seq = next_seq + 1, epoch = epoch + 1, holder = NULL, updated_at = now_ms() WHERE id = _task;
    UPDATE tasks SET turn = _turn, cancelled = false, attempts = 0, problem = NULL, due = coalesce(due, now())
    WHERE id = _task;
    PERFORM hint('news', _task);
    RETURN _turn;
END $$;

CREATE FUNCTION lock_own_task(_task text, _owner text) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE locked tasks;
BEGIN
    PERFORM lock_thread(_task, _owner, _task);
    SELECT * INTO locked FROM tasks WHERE id = _task FOR NO KEY UPDATE;
    IF NOT FOUND THEN RAISE 'no such thread' USING ERRCODE = 'LT001'; END IF;
    RETURN locked;
END $$;

CREATE FUNCTION call_worker(_task tasks) RETURNS void LANGUAGE sql AS $$
    SELECT CASE WHEN _task.holder IS NULL THEN hint('queue', NULL) ELSE hint('orders', _task.id) END
$$;

-- Gives the turn that has, or will have, the message.
CREATE FUNCTION post_message(_task text, _owner text, _client_id text, _input text, _preview text, _expected text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    locked tasks := lock_own_task(_task, _owner);
    _turn text := (SELECT turn FROM messages WHERE task = _task AND client_id = _client_id);
BEGIN
    IF _turn IS NOT NULL THEN RETURN _turn; END IF;
    IF (SELECT archived FROM threads WHERE id = _task) THEN RAISE 'thread % is archived; unarchive it first', _task; END IF;
    IF _expected IS NOT NULL AND locked.turn IS NULL THEN RAISE 'no active turn to steer'; END IF;
    IF _expected <> locked.turn THEN RAISE 'expected active turn id % but found %', _expected, locked.turn; END IF;
    IF locked.cancelled AND locked.turn IS NOT NULL THEN
        RAISE 'the turn is being stopped; send this again when it has ended';
    END IF;
    _turn := open_turn(_task);
    INSERT INTO messages (task, client_id, turn, input) VALUES (_task, _client_id, _turn, _input);
    UPDATE threads SET preview = _preview WHERE id = _task AND preview = '';
    PERFORM call_worker(locked);
    RETURN _turn;
END $$;

CREATE FUNCTION cancel_turn(_task text, _owner text, _expected text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE locked tasks := lock_own_task(_task, _owner);
BEGIN
    IF locked.turn IS NULL THEN RAISE 'no active turn to interrupt'; END IF;
    IF _expected <> locked.turn THEN RAISE 'expected active turn id % but found %', _expected, locked.turn; END IF;
    UPDATE tasks SET cancelled = true WHERE id = _task;
    PERFORM call_worker(locked);
END $$;

-- A signal for a run that is over is dropped. With no epoch, it is for whichever run there is.
CREATE FUNCTION post_signal(_task text, _owner text, _epoch bigint, _line text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE locked tasks := lock_own_task(_task, _owner);
BEGIN
    IF locked.holder IS NULL OR _epoch <> locked.epoch THEN RETURN; END IF;
    INSERT INTO signals (task, epoch, line) VALUES (_task, locked.epoch, _line);
    PERFORM call_worker(locked);
END $$;

-- The fence before all that a worker writes of a task.
CREATE FUNCTION lock_held_task(_task text, _tenure bigint, _epoch bigint) RETURNS tasks LANGUAGE plpgsql AS $$
DECLARE locked tasks;
BEGIN
    SELECT * INTO locked FROM tasks WHERE id = _task AND holder = _tenure AND epoch = _epoch FOR NO KEY UPDATE;
    IF NOT FOUND OR NOT is_current(_tenure) THEN RAISE 'the lease is lost' USING ERRCODE = 'LT003'; END IF;
    RETURN locked;
END $$;

CREATE FUNCTION publish(_task text, _tenure bigint, _epoch bigint, _batch bigint, _lines text, _waits_on text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM lock_held_task(_task, _tenure, _epoch);
    INSERT INTO events (task, epoch, batch, lines) VALUES (_task, _epoch, _batch, _lines);
    UPDATE tasks SET waits_on = _waits_on WHERE id = _task AND waits_on <> _waits_on;
    PERFORM hint('news', _task);
END $$;

-- For a task whose server has been killed.
CREATE FUNCTION free_threads(_task text, _tenure bigint, _epoch bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE threads SET holder = NULL WHERE root = _task AND holder = _tenure;
    PERFORM lock_held_task(_task, _tenure, _epoch);
END $$;

-- Returns false, and keeps the task, if a message has come meanwhile.
CREATE FUNCTION finish_task(_task text, _tenure bigint, _epoch bigint, _branch text, _problem text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE locked tasks;
BEGIN
    PERFORM FROM threads WHERE id = _task FOR NO KEY UPDATE;
    locked := lock_held_task(_task, _tenure, _epoch);
    IF locked.turn IS NOT NULL OR EXISTS (SELECT FROM messages WHERE task = _task AND input IS NOT NULL) THEN
        UPDATE tasks SET branch = _branch WHERE id = _task AND _branch IS NOT NULL;
        PERFORM open_turn(_task);
        -- A message that came too late for its turn was cancelled with that turn.
        UPDATE tasks SET cancelled = locked.cancelled WHERE id = _task;
        RETURN false;
    END IF;
    UPDATE threads SET holder = NULL WHERE root = _task AND holder = _tenure;
    UPDATE tasks SET holder = NULL, due = NULL, branch = coalesce(_branch, branch), problem = _problem WHERE id = _task;
    DELETE FROM signals WHERE task = _task;
    PERFORM hint('news', _task);
    RETURN true;
END $$;

-- Puts back what a worker holds and does not run: a run that failed, or a claim whose answer was lost.
CREATE FUNCTION release_strays(_tenure bigint, _running text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE threads SET holder = NULL WHERE holder = _tenure AND root <> ALL(_running);
    UPDATE tasks SET holder = NULL WHERE holder = _tenure AND id <> ALL(_running);
    IF FOUND THEN PERFORM hint('queue', NULL); END IF;
END $$;
