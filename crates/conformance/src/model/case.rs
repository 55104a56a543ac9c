//! The corners that a run has to reach, and that no single call's outcome shows.

use strum::EnumIter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Case {
    JoinSelf,
    JoinBesideAnother,
    JoinBeforeStart,
    JoinAfterEndWithFlag,
    EndWithSeveralJoiners,

    InterruptBeforeStart,
    InterruptAfterEnd,
    InterruptSleeper,
    InterruptJoiner,
    InterruptParked,
    InterruptEntering,
    InterruptWaiterWhileMonitorIsTaken,
    InterruptAfterNotify,
    InterruptAfterTimeout,
    InterruptGroupOfSeveral,

    ParkWithFlag,
    ParkWithPermit,
    ParkWithPermitOfClearedInterrupt,
    UnparkParked,
    UnparkTwice,
    UnparkBeforeStart,
    UnparkOtherwiseBlocked,

    ExitOutOfOrder,
    SeveralThreadsLetIn,
    WaitWithFlag,
    WaitAtDepth,
    WaitHoldingAnother,
    NotifyNobody,
    NotifyOneOfSeveral,
    NotifyAllOfSeveral,
    NotifyPastDepartedWaiter,

    BiasedEnteredByItsThread,
    BiasedEnteredWhileFree,
    BiasedEnteredWhileHeld,
    BiasedEnteredAfterItsThreadEnded,
    BiasedWaitedOn,

    PriorityCappedAtCreation,
    PriorityCappedWhenSet,
    MaxPriorityCappedByParent,
    MaxPriorityRaisedInSubgroup,
}
