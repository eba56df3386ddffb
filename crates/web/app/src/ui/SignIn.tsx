// The pages for a browser that has no token, or no server.

export function SignIn({ cause }: { cause: string | undefined }) {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    const given = String(new FormData(event.target as HTMLFormElement).get("token")).trim();
    location.hash = `#token=${given.replace(/^.*#token=/, "")}`;
  };
  return (
    <form class="gate" onSubmit={submit}>
      <img src="icon.svg" alt="" />
      <h1>Sign in to Latigo</h1>
      <p>
        Open the link that <code>latigo serve</code> printed, or paste it here.
      </p>
      <input name="token" type="password" aria-label="Link or token" placeholder="Link or token" required autofocus />
      <button type="submit" class="button primary">
        Sign in
      </button>
      {cause && <p role="alert">The server refused: {cause}.</p>}
    </form>
  );
}

export function Unreachable({ cause }: { cause: string }) {
  return (
    <div class="gate">
      <img src="icon.svg" alt="" />
      <h1>Latigo cannot be reached</h1>
      <p role="alert">{cause}</p>
      <button type="button" class="button primary" onClick={() => location.reload()}>
        Try again
      </button>
    </div>
  );
}
