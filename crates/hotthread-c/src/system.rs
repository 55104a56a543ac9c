//! What a library in a C process must guard against: cancellation, and being unloaded.

pub(crate) use imp::Shelter;

#[cfg(all(unix, not(target_os = "android")))]
mod imp {
    use std::ffi::c_int;

    unsafe extern "C" {
        fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
    }

    const PTHREAD_CANCEL_DISABLE: c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };

    /// Holds `pthread_cancel` back until it is dropped, as that would unwind our frames from any
    /// read or write of a file. The request stays pending.
    pub(crate) struct Shelter(c_int);

    impl Shelter {
        pub(crate) fn new() -> Self {
            let mut old = 0;
            // SAFETY: the state is valid, and `old` is writable.
            unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut old) };
            Self(old)
        }
    }

    impl Drop for Shelter {
        fn drop(&mut self) {
            // SAFETY: as above. With deferred cancellation, this isn't a cancellation point.
            unsafe { pthread_setcancelstate(self.0, &mut 0) };
        }
    }
}

#[cfg(target_os = "android")]
mod imp {
    /// Android has no cancellation.
    pub(crate) struct Shelter;

    impl Shelter {
        pub(crate) fn new() -> Self {
            Self
        }
    }
}

#[cfg(windows)]
mod imp {
    use std::ptr;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;

    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    };

    /// Keeps `FreeLibrary` from unloading the module that our threads run in, for good.
    pub(crate) struct Shelter;

    impl Shelter {
        pub(crate) fn new() -> Self {
            // No `Once`: the call takes the loader's lock, which a second caller may hold.
            static IS_PINNED: AtomicBool = AtomicBool::new(false);
            if !IS_PINNED.load(Relaxed) {
                let flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
                let inside = (&raw const IS_PINNED).cast();
                // SAFETY: with these flags the name is any address in the module.
                unsafe { GetModuleHandleExW(flags, inside, &mut ptr::null_mut()) };
                IS_PINNED.store(true, Relaxed);
            }
            Self
        }
    }
}
