//! A thread's gatekeeper. It lets listed hosts through, and holds a connection to any other until the turn has asked.

use std::{
    collections::{BTreeMap, HashMap},
    net::{IpAddr, Ipv4Addr},
    sync::Arc,
};

use async_trait::async_trait;
use latigo_proxy::{Dialer, Gatekeeper, Link, Refusal, Target};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, MutexGuard, mpsc, oneshot};

use crate::{Thread, thread::WeakThread, tools::Approved};

/// Each command reaches the proxy at an address of its own, which is this one plus the number of its session.
const FIRST_DOOR: Ipv4Addr = Ipv4Addr::new(127, 64, 0, 0);
const SESSION_MASK: u32 = (1 << 22) - 1;
/// A command can try any number of hosts.
const MAX_REFUSALS: usize = 16;

pub(crate) struct Sentry {
    thread: WeakThread,
    state: Mutex<State>,
    knocker: mpsc::UnboundedSender<Waiting>,
    knocks: AsyncMutex<mpsc::UnboundedReceiver<Waiting>>,
}

#[derive(Default)]
struct State {
    /// As the latest settings have it, so that a change also reaches the commands that are running.
    dialer: Option<Arc<Dialer>>,
    may_ask: bool,
    /// What each session has been told, since a program opens many connections to one host.
    verdicts: HashMap<(u32, Target), bool>,
    /// Those that the model has not heard of, each with the entry that would lift it.
    refusals: BTreeMap<String, Option<String>>,
}

struct Waiting {
    session: u32,
    target: Target,
    is_tunnel: bool,
    reply: oneshot::Sender<bool>,
}

/// A connection that waits for an answer. While it is held no other is handed out, so one host is asked about once.
pub(crate) struct Knock<'a> {
    pub(crate) session: u32,
    pub(crate) target: Target,
    pub(crate) is_tunnel: bool,
    reply: oneshot::Sender<bool>,
    sentry: &'a Sentry,
    _alone: MutexGuard<'a, mpsc::UnboundedReceiver<Waiting>>,
}

impl Sentry {
    pub(crate) fn new(thread: &Thread) -> Self {
        let (knocker, knocks) = mpsc::unbounded_channel();
        Self { thread: thread.downgrade(), state: Mutex::default(), knocker, knocks: AsyncMutex::new(knocks) }
    }

    pub(crate) fn door_of(session: u32) -> Ipv4Addr {
        Ipv4Addr::from(FIRST_DOOR.to_bits() | session & SESSION_MASK)
    }

    /// With no dialer, nothing passes.
    pub(crate) fn follow(&self, dialer: Option<Arc<Dialer>>, may_ask: bool) {
        let mut state = self.state.lock();
        (state.dialer, state.may_ask) = (dialer, may_ask);
    }

    /// The next connection that needs an answer. The wait is safe to abandon.
    pub(crate) async fn next_knock(&self) -> Knock<'_> {
        let mut knocks = self.knocks.lock().await;
        while let Some(Waiting { session, target, is_tunnel, reply }) = knocks.recv().await {
            match self.verdict(session, &target) {
                Some(verdict) => _ = reply.send(verdict),
                None if reply.is_closed() => {}
                None => return Knock { session, target, is_tunnel, reply, sentry: self, _alone: knocks },
            }
        }
        std::future::pending().await
    }

    /// What has been refused since the last call, each with the entry that would lift it.
    pub(crate) fn take_refusals(&self) -> BTreeMap<String, Option<String>> {
        std::mem::take(&mut self.state.lock().refusals)
    }

    fn verdict(&self, session: u32, target: &Target) -> Option<bool> {
        let is_approved = |thread: Thread| thread.session().approved.lock().contains(&Approved::Host(target.clone()));
        if self.thread.upgrade().is_some_and(is_approved) {
            return Some(true);
        }
        self.state.lock().verdicts.get(&(session, target.clone())).copied()
    }

    /// `None` if nobody can be asked: the policy forbids it, or the turn is over.
    async fn ask(&self, session: u32, target: &Target, is_tunnel: bool) -> Option<bool> {
        if let known @ Some(_) = self.verdict(session, target) {
            return known;
        }
        let may_ask = self.state.lock().may_ask;
        let turn_end = self.thread.upgrade().filter(|_| may_ask)?.turn_end()?;
        let (reply, answer) = oneshot::channel();
        self.knocker.send(Waiting { session, target: target.clone(), is_tunnel, reply }).ok()?;
        turn_end.run_until_cancelled(answer).await?.ok()
    }

    async fn admit(&self, session: u32, target: &Target, is_tunnel: bool) -> Result<Link, Refusal> {
        let unlisted = || Refusal::Unlisted(target.clone());
        let dialer = self.state.lock().dialer.clone().ok_or_else(unlisted)?;
        dialer.screen(target)?;
        if !dialer.allowlist.lists(target) && !self.ask(session, target, is_tunnel).await.ok_or_else(unlisted)? {
            return Err(Refusal::Declined(target.clone()));
        }
        dialer.dial(target, is_tunnel).await
    }
}

#[async_trait]
impl Gatekeeper for Sentry {
    async fn open(&self, door: IpAddr, target: &Target, is_tunnel: bool) -> Result<Link, Refusal> {
        let session = if let IpAddr::V4(door) = door { door.to_bits() & SESSION_MASK } else { 0 };
        self.admit(session, target, is_tunnel).await.inspect_err(|refusal| {
            let refusals = &mut self.state.lock().refusals;
            if refusals.len() < MAX_REFUSALS {
                refusals.insert(refusal.to_string(), refusal.missing_entry());
            }
        })
    }
}

impl Knock<'_> {
    /// The answer also holds for the session's later connections to this host.
    pub(crate) fn answer(self, is_allowed: bool) {
        self.sentry.state.lock().verdicts.insert((self.session, self.target), is_allowed);
        self.reply.send(is_allowed).ok();
    }
}
