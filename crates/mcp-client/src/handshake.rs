//! Opening a session, in whichever era of the protocol the server belongs to.

use std::sync::Arc;

use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::Transport,
};

use crate::{
    Fault, Spec, http,
    inbound::{Inbound, Tap},
    spec::Route,
    stdio::{self, Program},
};

pub(crate) type Service = RunningService<RoleClient, Arc<Inbound>>;

pub(crate) async fn open(spec: &Arc<Spec>) -> Result<(Service, Option<Program>), Fault> {
    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
    match attempt(spec, ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }).await {
        // Some older servers exit, or answer nonsense, when the first request is not `initialize`.
        Err(Fault::Stopped(_) | Fault::BadReply(_) | Fault::Unreachable(_)) => {
            attempt(spec, ClientLifecycleMode::Initialize).await
        }
        outcome => outcome,
    }
}

async fn attempt(spec: &Arc<Spec>, mode: ClientLifecycleMode) -> Result<(Service, Option<Program>), Fault> {
    match spec.route()? {
        Route::Http(url) => Ok((greet(http::open(spec, &url)?, mode).await?, None)),
        Route::Program(name) => {
            let (transport, program) = stdio::spawn(spec, name).await?;
            match greet(transport, mode).await {
                Err(Fault::Stopped(_)) => Err(Fault::Stopped(program.epitaph().await)),
                outcome => Ok((outcome?, Some(program))),
            }
        }
    }
}

async fn greet(transport: impl Transport<RoleClient> + 'static, mode: ClientLifecycleMode) -> Result<Service, Fault> {
    let inbound = Arc::new(Inbound::default());
    Ok(serve_client_with_lifecycle(Arc::clone(&inbound), Tap(transport, inbound), mode).await?)
}
