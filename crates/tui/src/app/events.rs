//! What the server tells, and what that changes.

use std::time::Duration;

use futures::future::{AbortHandle, Abortable};
use latigo_client::{Event, Question};
use latigo_protocol::{ServerNotification as Told, jsonrpc::RequestId, *};
use latigo_words::{retry_in, warning_in};

use super::{App, Errand, Session};
use crate::{flows, transcript::look};

impl App {
    pub(crate) fn hear(&mut self, event: Event) {
        match event {
            Event::Notification(Told::ConnectionChanged(connection)) => {
                self.outage = (!connection.is_up).then(|| connection.cause.unwrap_or_default());
            }
            event if let Some(held) = &mut self.held_events => held.push(event),
            Event::Notification(told) => self.hear_notification(told),
            Event::Question(question) => self.ask(question),
            Event::Unknown { .. } => {}
        }
    }

    fn ask(&mut self, question: Question) {
        let (withdraw, withdrawn) = AbortHandle::new_pair();
        self.questions.insert(question.id().clone(), withdraw);
        self.start(async move |ui| {
            let id = question.id().clone();
            if Abortable::new(flows::answer(ui, question), withdrawn).await.is_ok() {
                ui.app().questions.remove(&id);
            }
            Ok(())
        });
    }

    fn hear_notification(&mut self, told: Told) {
        if let Some(warning) = warning_in(&told) {
            return self.transcript.warn(warning);
        }
        let (retry, transcript) = (retry_in(&told), &mut self.transcript);
        match (told, &mut self.session) {
            (Told::ConfigWarning(warning), _) => transcript.warn(warning.summary),
            (Told::AccountLoginCompleted(outcome), _) => {
                if let Some(waiter) = self.sign_in.take() {
                    waiter.send(outcome).ok();
                }
            }
            (Told::ServerRequestResolved(resolved), _) => {
                if let Some(question) = self.questions.remove(&RequestId::Number(resolved.request_id as i64)) {
                    question.abort();
                }
            }
            (_, None) => {}
            (Told::ThreadStarted(started), _) if started.thread.parent_thread_id.is_some() => {
                transcript.agents.introduce(started.thread.id);
            }
            (Told::ItemStarted(started), Some(session)) if started.thread_id != session.id => {
                transcript.agents.start_item(started.thread_id, started.item, &session.cwd);
            }
            (Told::TurnCompleted(ended), Some(session)) if ended.thread_id != session.id => {
                let outcome = transcript.agents.end_turn(ended.thread_id, &ended.turn);
                transcript.add(outcome);
            }
            (Told::TurnCompleted(ended), _) => self.end_turn(&ended.turn),
            (Told::Error(failed), Some(Session { id, turn: Some(turn), .. })) if failed.thread_id == *id => {
                turn.setback = retry;
            }
            (told, Some(_)) => self.follow_thread(told),
        }
    }

    /// Takes in what is about the open thread, and passes over the rest.
    fn follow_thread(&mut self, told: Told) {
        let (Some(session), transcript) = (&mut self.session, &mut self.transcript) else { return };
        let id = session.id;
        if let Some(piece) = told.delta() {
            if piece.thread_id == id {
                transcript.extend(&piece.item_id, &piece.delta);
            }
            return;
        }
        match told {
            Told::TurnStarted(started) if started.thread_id == id => {
                session.begin_turn(Duration::ZERO);
                self.outbox.awaits_turn = false;
                if let Some(offer) = self.offer.take() {
                    offer.abort();
                }
            }
            Told::ItemStarted(started) => {
                if let Some(turn) = &mut session.turn {
                    turn.setback = None;
                }
                transcript.start(started.item);
            }
            Told::ItemCompleted(ItemCompletedNotification { thread_id, item, .. }) if thread_id == id => {
                match (&item, &mut session.turn) {
                    (ThreadItem::UserMessage { client_id: Some(echoed), .. }, _) => {
                        self.outbox.sent.retain(|sent| sent.id != *echoed);
                    }
                    (ThreadItem::Plan { .. }, Some(turn)) => turn.has_proposal = true,
                    _ => {}
                }
                transcript.complete(&item);
            }
            Told::ReasoningSummaryPartAdded(part) if part.thread_id == id => transcript.extend(&part.item_id, "\n"),
            Told::McpToolCallProgress(progress) if progress.thread_id == id => {
                transcript.extend(&progress.item_id, &(progress.message + "\n"));
            }
            Told::TerminalInteraction(typed) if typed.thread_id == id && !typed.stdin.is_empty() => {
                transcript.note(format!("The agent typed {:.200} into its command.", format!("{:?}", typed.stdin)));
            }
            Told::TurnPlanUpdated(updated) if updated.thread_id == id => {
                let step = updated.plan.iter().find(|step| step.status == PlanStepStatus::InProgress);
                if let Some(turn) = &mut session.turn {
                    turn.step = step.map(|step| step.step.clone());
                }
                transcript.add(look::plan(updated.explanation.as_deref(), &updated.plan));
            }
            Told::TokenUsageUpdated(updated) if updated.thread_id == id => session.usage = Some(updated.token_usage),
            Told::ThreadSettingsUpdated(updated) if updated.thread_id == id => {
                session.take_on(updated.thread_settings);
                transcript.cwd = session.cwd.clone();
            }
            Told::ThreadNameUpdated(named) if named.thread_id == id => {
                session.name = named.thread_name;
                session.is_blank = false;
            }
            Told::ThreadReverted(reverted) if reverted.thread_id == id && session.is_erasing => {
                session.is_erasing = false
            }
            Told::ThreadReverted(reverted) if reverted.thread_id == id => {
                transcript.warn("Another client has erased the end of this thread. Ctrl-T shows what is left.");
            }
            Told::ThreadDeleted(gone) | Told::ThreadArchived(gone) if gone.thread_id == id => {
                transcript.warn("Another client has deleted or archived this thread. /new starts another.");
            }
            _ => {}
        }
    }

    fn end_turn(&mut self, turn: &Turn) {
        let running = self.session.as_mut().and_then(|session| session.end_turn(turn));
        self.transcript.end_turn(turn);
        self.outbox.awaits_turn = false;
        // What was queued counted on this turn's work.
        if turn.status != TurnStatus::Completed {
            self.take_back_queued();
        }
        self.take_back_sent(|sent| sent.turn.as_ref() == Some(&turn.id));
        if self.outbox.queued.is_empty() {
            self.errand.get_or_insert(Errand::CallUser);
            if turn.status == TurnStatus::Completed && running.is_some_and(|running| running.has_proposal) {
                let (withdraw, withdrawn) = AbortHandle::new_pair();
                self.offer = Some(withdraw);
                self.start(async |ui| Abortable::new(flows::offer_to_carry_out(ui), withdrawn).await.unwrap_or(Ok(())));
            }
        }
    }
}
