//! One program, compiled against parking_lot and against this library.

mod with_parking_lot {
    use parking_lot as sync;
    include!("program.rs");
}

mod with_hotthread {
    use hotthread::sync;
    include!("program.rs");

    #[test]
    fn calls_that_keep_their_form_from_parking_lot_0_12() {
        let mutex = Mutex::new(1);
        *MutexGuard::leak(mutex.lock()) = 2;
        assert!(mutex.is_locked());
        // SAFETY: the leaked reference is gone.
        unsafe { mutex.force_unlock() };
        assert_eq!(mutex.try_lock().as_deref(), Some(&2));

        let lock = RwLock::new(3);
        assert_eq!((*lock.read(), *lock.read_recursive()), (3, 3));
    }
}
