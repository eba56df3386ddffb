use latigo_config::Overrides;
use serde_json::json;

#[test]
fn no_credential_is_stored_from_inside_a_profile() {
    let given = "profiles.p = { model = 'm', model_providers.a.experimental_bearer_token = 'SECRET', \
        mcp_servers.b = { env.KEY = 'SECRET', enabled = false }, shell_environment_policy.set.KEY = 'SECRET' }";
    let stored = json!(given.parse::<Overrides>().unwrap().without_secrets());
    assert!(!stored.to_string().contains("SECRET"), "{stored}");
    assert_eq!(stored["profiles"]["p"]["model"], "m");
    assert_eq!(stored["profiles"]["p"]["mcp_servers"], json!({ "b": { "enabled": false } }));
}

#[test]
fn only_an_inner_name_may_hold_a_dot() {
    assert!(r#""budget.max_steps"=1"#.parse::<Overrides>().unwrap_err().to_string().contains("not KEY=VALUE"));
    let inner: Overrides = r#"mcp_servers."a.b".enabled=false"#.parse().unwrap();
    assert_eq!(json!(inner), json!({ "mcp_servers": { "a.b": { "enabled": false } } }));
}
