//! The macros that programs call.

/// Records an event: an optional [`Level`](crate::Level), a constant name, and up to 64 fields.
///
/// A field is `name = value`, or a variable by itself. The values are [`Field`](crate::Field)s, and are
/// evaluated only if the event is recorded.
///
/// ```
/// # use tracemill_probe::{event, Bytes};
/// let path = String::from("/index");
/// event!("app:started");
/// event!(Warn, "app:slow", path, seconds = 1.5, sizes = [1_u16, 2], head = Bytes(b"GET"));
/// ```
#[macro_export]
macro_rules! event {
    ($($words:tt)+) => {
        $crate::__at_site!(event, (), $($words)+)
    };
}

/// Begins a scope, which ends when the [`Scope`](crate::Scope) is dropped. It takes what [`event!`] does.
///
/// ```
/// # use tracemill_probe::scope;
/// let _parse = scope!("app:parse", bytes = 512);
/// ```
#[macro_export]
macro_rules! scope {
    ($($words:tt)+) => {
        $crate::Scope::__new($crate::__at_site!(begin, $crate::__private::RawScope::NONE, $($words)+))
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __at_site {
    ($call:ident, $off:expr, Error, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Error, $($rest)+) };
    ($call:ident, $off:expr, Warn, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Warn, $($rest)+) };
    ($call:ident, $off:expr, Info, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Info, $($rest)+) };
    ($call:ident, $off:expr, Debug, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Debug, $($rest)+) };
    ($call:ident, $off:expr, Trace, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Trace, $($rest)+) };
    ($call:ident, $off:expr, $($rest:tt)+) => { $crate::__at_site!(@ $call, $off, Info, $($rest)+) };
    (@ $call:ident, $off:expr, $level:ident, $name:expr $(, $field:ident $(= $value:expr)?)* $(,)?) => {{
        static __TRACEMILL_SITE: $crate::__private::Site = {
            let fields: &[&str] = &[$(::core::stringify!($field)),*];
            $crate::__private::Site::new($crate::Level::$level, $name, fields.len())
        };
        if __TRACEMILL_SITE.is_on() {
            __TRACEMILL_SITE.$call(&[$($crate::__private::RawField::new(
                ::core::concat!(::core::stringify!($field), "\0"),
                &$crate::__value!($field $(, $value)?),
            )),*])
        } else {
            $off
        }
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __value {
    ($field:ident) => {
        $field
    };
    ($field:ident, $value:expr) => {
        $value
    };
}
