//! Keeping glibc's allocator from holding on to freed memory. It is here only because it needs `unsafe`. With any other
//! allocator, these do nothing.
#![allow(unsafe_code)]

/// By default each of up to eight heaps a core keeps the most that it has ever held, so a server that has a pool of
/// threads grows for days. Call this before starting any.
pub fn limit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // Left alone, both thresholds rise with the largest block that has been freed.
        const LARGE: i32 = 4 << 20;
        for (setting, value) in
            [(libc::M_ARENA_MAX, 2), (libc::M_MMAP_THRESHOLD, LARGE), (libc::M_TRIM_THRESHOLD, LARGE)]
        {
            // SAFETY: the call takes two numbers.
            unsafe { libc::mallopt(setting, value) };
        }
    }
}

/// Returns the pages that are free to the system.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes a number, and locks each heap that it works on.
    unsafe {
        libc::malloc_trim(0)
    };
}
