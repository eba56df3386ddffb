//! What the PostgreSQL store does beyond the contract.

use std::time::Duration;

use latigo_store::{
    Change, Origin, StoreError, Then, ThreadStore,
    postgres::{Database, PostgresStore, Tenure},
};
use latigo_testkit::{DATABASE_PASSWORD, Postgres};

use crate::{log, new_thread, said};

const HOUR: Duration = Duration::from_secs(3600);

pub(crate) async fn store_in(cluster: &Postgres) -> (PostgresStore, Database, Tenure) {
    let database = Database::at(&cluster.url(), Some(DATABASE_PASSWORD), None).unwrap().separate_pool(4);
    PostgresStore::migrate(&database).await.unwrap();
    let tenure = Tenure::begin(&database, HOUR).await.unwrap();
    (PostgresStore::new(database.clone(), "first").under(tenure), database, tenure)
}

#[tokio::test]
async fn a_tenure_that_has_run_out_writes_nothing_and_frees_its_threads() {
    let Some(cluster) = Postgres::start("") else { return };
    // Both find the database empty, and migrate it.
    let ((stale, database, tenure), (heir, ..)) = tokio::join!(store_in(&cluster), store_in(&cluster));
    let info = new_thread();
    stale.create(info.clone(), Origin::Records(Vec::new())).await.unwrap();
    let lease = stale.claim(info.id).await.unwrap();
    assert!(matches!(heir.claim(info.id).await, Err(StoreError::Busy(_))));

    assert!(tenure.renew(&database, Duration::ZERO).await.unwrap());
    assert!(!tenure.renew(&database, HOUR).await.unwrap());
    let refusals = [
        stale.append(lease, &[said("stale")], Then::Hold).await,
        stale.truncate(lease, 0).await,
        stale.claim(info.id).await.map(drop),
        stale.update(info.id, Change::Archived(true)).await.map(drop),
        stale.create(new_thread(), Origin::Records(Vec::new())).await,
        stale.delete(info.id).await,
    ];
    assert!(refusals.iter().all(|refusal| matches!(refusal, Err(StoreError::LeaseLost(_)))), "{refusals:?}");
    heir.append(heir.claim(info.id).await.unwrap(), &[said("kept")], Then::Hold).await.unwrap();
    assert_eq!(log(&heir, info.id).await, [said("kept")]);
}

#[tokio::test]
async fn a_store_has_only_its_users_threads_or_only_one_tasks() {
    let Some(cluster) = Postgres::start("") else { return };
    let ((store, database, tenure), info) = (store_in(&cluster).await, new_thread());
    store.create(info.clone(), Origin::Records(vec![said("private")])).await.unwrap();
    for other in [PostgresStore::new(database, "second").under(tenure), store.clone().narrowed_to(new_thread().id)] {
        let refusals = [
            other.get(info.id).await.map(drop),
            other.claim(info.id).await.map(drop),
            other.create(new_thread(), Origin::Fork { parent: info.id, before: 1 }).await,
            other.delete(info.id).await,
        ];
        assert!(refusals.iter().all(|refusal| matches!(refusal, Err(StoreError::NotFound(_)))), "{refusals:?}");
        assert!(other.search(vec!["private".into()], 9).await.unwrap().is_empty());
    }
    assert_eq!(log(&store.narrowed_to(info.id), info.id).await, [said("private")]);
}
