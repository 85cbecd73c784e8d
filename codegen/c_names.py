"""The names that C's headers, POSIX's and CUDA's have taken, outside of any namespace.

tests/codegen/test_names.py finds those that a machine's headers add.
"""

import re

# A macro that is all in capitals needs no entry.
_MACROS = """
    L_ctermid L_cuserid L_tmpnam P_tmpdir alloca assert assert_perror be16toh be32toh be64toh errno
    htobe16 htobe32 htobe64 htole16 htole32 htole64 i386 issubnormal le16toh le32toh le64toh linux
    math_errhandling offsetof pthread_cleanup_pop pthread_cleanup_pop_restore_np
    pthread_cleanup_push pthread_cleanup_push_defer_np sa_handler sa_sigaction sched_priority setjmp
    si_addr si_addr_lsb si_arch si_band si_call_addr si_fd si_int si_lower si_overrun si_pid si_pkey
    si_ptr si_status si_stime si_syscall si_timerid si_uid si_upper si_utime si_value
    sigev_notify_attributes sigev_notify_function sigmask sigsetjmp st_atime st_ctime st_mtime
    stderr stdin stdout strdupa strndupa timeradd timerclear timercmp timerisset timersub unix
    va_arg va_copy va_end va_start
"""
_MACRO_FAMILIES = r"""
    (PRI|SCN)[bdiouxBX][0-9A-Z]+ | M_[0-9A-Z_]+(f|l|f\d+x?) | (SYS|NV_HAS)_\w+ | cuda[A-Z]\w+
"""

# Functions, variables and types. Each also stands for its twins, such as `sinf` and `rand_r`.
_GLOBALS = """
    a64l abi abort abs access acct acos acosh adjtime alarm aligned_alloc arc4random arc4random_buf
    arc4random_uniform asctime asin asinh asprintf at_quick_exit atan atan2 atanh atexit atof atoi
    atol basename bcmp bcopy brk bsearch btowc bzero calloc canonicalize canonicalize_file_name cbrt
    ceil chdir chmod chown chroot clearenv clearerr clock clone close close_range closefrom confstr
    copy_file_range copysign cos cosh creat crypt ctermid ctime cuserid daddl daemon daylight ddivl
    dfmal difftime div dmull dprintf drand48 drand48_data drem dsqrtl dsubl dup dup2 dup3 duplocale
    dysize eaccess ecvt endusershell environ erand48 erf erfc euidaccess execl execle execlp execv
    execve execveat execvp execvpe exit exp exp10 exp2 explicit_bzero expm1 fabs faccessat fadd
    fchdir fchmod fchmodat fchown fchownat fclose fcloseall fcntl fcvt fd_mask fd_set fdatasync fdim
    fdiv fdopen feclearexcept fedisableexcept feenableexcept fegetenv fegetexcept fegetexceptflag
    fegetmode fegetround feholdexcept feof feraiseexcept ferror fesetenv fesetexcept fesetexceptflag
    fesetmode fesetround fetestexcept fetestexceptflag feupdateenv fexecve fflush ffma ffs ffsll
    fgetc fgetpos fgets fgetwc fgetws fileno finite flockfile floor fma fmax fmaximum fmaximum_mag
    fmaximum_mag_num fmaximum_num fmaxmag fmemopen fmin fminimum fminimum_mag fminimum_mag_num
    fminimum_num fminmag fmod fmul fopen fopencookie fork fpathconf fprintf fputc fputs fputwc
    fputws fread free freelocale freopen frexp fromfp fromfpx fscanf fseek fseeko fsetpos fsqrt
    fstat fstatat fsub fsync ftell ftello ftruncate ftrylockfile funlockfile futimens futimes
    futimesat fwide fwprintf fwrite fwscanf gamma gcvt get_current_dir_name getc getchar getcpu
    getcwd getdate getdate_err getdelim getdomainname getdtablesize getegid getentropy getenv
    geteuid getgid getgroups gethostid gethostname getitimer getline getloadavg getlogin getopt
    getpagesize getpass getpayload getpgid getpgrp getpid getppid getpt getresgid getresuid getsid
    getsubopt gettid gettimeofday getuid getumask getusershell getw getwc getwchar getwd gmtime
    grantpt group_member gsignal half hwy hypot ilogb imaxabs imaxdiv index initstate ioctl isalnum
    isalpha isascii isatty isblank iscanonical iscntrl isctype isdigit iseqsig isgraph isinf islower
    isnan isprint ispunct issignaling isspace isupper iswalnum iswalpha iswblank iswcntrl iswctype
    iswdigit iswgraph iswlower iswprint iswpunct iswspace iswupper iswxdigit isxdigit iszero
    itimerspec itimerval j0 j1 jmp_buf jn jrand48 kill killpg l64a labs lchmod lchown lcong48 lconv
    ldexp ldiv lgamma libraryPropertyType link linkat llabs lldiv llogb llrint llround localeconv
    localtime lockf log log10 log1p log2 logb longjmp lrand48 lrint lround lseek lstat lutimes main
    make_bfloat162 malloc mblen mbrlen mbrtowc mbsinit mbsnrtowcs mbsrtowcs mbstowcs mbtowc memccpy
    memchr memcmp memcpy memfrob memmem memmove mempcpy memrchr memset mkdir mkdirat mkdtemp mkfifo
    mkfifoat mknod mknodat mkostemp mkostemps mkstemp mkstemps mktemp mktime mmap modf mrand48
    munmap nan nanosleep nearbyint newlocale nextafter nextdown nexttoward nextup nice nrand48
    nv_bfloat16 nv_bfloat162 nv_half nv_half2 obstack obstack_printf obstack_vprintf on_exit open
    open_memstream open_wmemstream optarg opterr optind optopt pathconf pause pclose perror pipe
    pipe2 poll popen pow pread printf profil program_invocation_name program_invocation_short_name
    pselect psiginfo psignal ptsname putc putchar putenv puts putw putwc putwchar pwrite qecvt qfcvt
    qgcvt qsort quick_exit rand random random_data rawmemchr read readlink readlinkat realloc
    reallocarray realpath remainder remove remquo rename renameat renameat2 revoke rewind rindex
    rint rmdir round roundeven rpmatch sbrk scalb scalbln scalbn scanf secure_getenv seed48 select
    setbuf setbuffer setdomainname setegid setenv seteuid setgid sethostid sethostname setitimer
    setlinebuf setlocale setlogin setns setpayload setpayloadsig setpgid setpgrp setregid setresgid
    setresuid setreuid setsid setstate settimeofday setuid setusershell setvbuf sigabbrev_np
    sigaction sigaddset sigaltstack sigandset sigblock sigcontext sigdelset sigdescr_np sigemptyset
    sigevent sigfillset siggetmask sighold sigignore siginterrupt sigisemptyset sigismember
    sigjmp_buf siglongjmp signal signgam significand sigorset sigpause sigpending sigprocmask
    sigqueue sigrelse sigreturn sigset sigsetmask sigstack sigsuspend sigtimedwait sigval sigwait
    sigwaitinfo sin sincos sinh sleep snprintf sprintf sqrt srand srand48 srandom sscanf ssignal
    stat statx statx_timestamp std stpcpy stpncpy strcasecmp strcasestr strcat strchr strchrnul
    strcmp strcoll strcpy strcspn strdup strerror strerrordesc_np strerrorname_np strfromd strfromf
    strfromf128 strfromf32 strfromf32x strfromf64x strfroml strfry strftime strlen strncasecmp
    strncat strncmp strncpy strndup strnlen strpbrk strptime strrchr strsep strsignal strspn strstr
    strtod strtof strtof128 strtof32 strtof32x strtof64x strtoimax strtok strtol strtold strtoq
    strtoul strtoumax strtouq strverscmp strxfrm swab swprintf swscanf symlink symlinkat sync syncfs
    syscall sysconf system sysv_signal tan tanh tcgetpgrp tcsetpgrp tempnam tgamma tgkill time
    timegm timelocal timespec timespec_get timespec_getres timeval timex timezone tm tmpfile tmpnam
    toascii tolower totalorder totalordermag toupper towctrans towlower towupper trunc truncate
    ttyname ttyslot tzname tzset u_char u_int u_long u_short ualarm ufromfp ufromfpx uint ulong
    umask ungetc ungetwc unlink unlinkat unlockpt unsetenv unshare uselocale ushort usleep utimensat
    utimes va_list valloc vasprintf vdprintf vfork vfprintf vfscanf vfwprintf vfwscanf vhangup
    vprintf vscanf vsnprintf vsprintf vsscanf vswprintf vswscanf vwprintf vwscanf wait wcpcpy
    wcpncpy wcrtomb wcscasecmp wcscat wcschr wcschrnul wcscmp wcscoll wcscpy wcscspn wcsdup wcsftime
    wcslen wcsncasecmp wcsncat wcsncmp wcsncpy wcsnlen wcsnrtombs wcspbrk wcsrchr wcsrtombs wcsspn
    wcsstr wcstod wcstof wcstof128 wcstof32 wcstof32x wcstof64x wcstoimax wcstok wcstol wcstold
    wcstombs wcstoq wcstoul wcstoumax wcstouq wcswcs wcswidth wcsxfrm wctob wctomb wctrans wctype
    wcwidth wmemchr wmemcmp wmemcpy wmemmove wmempcpy wmemset wprintf write wscanf y0 y1 yn
"""
_GLOBAL_FAMILIES = r"""
    \w+_t | (pthread|posix|sched|sem|timer|clock)_\w+ | _\w+ | cuda[a-z]*[A-Z]\w+ | CU\w+
    | f\d+x?[a-z]+f\d+x?
    | (make_)?u?(char|short|int|long|longlong|float|double|dim|half)[1-4](_\d+a)? | make_cuda\w+
    | opsmith_(library|descriptions)_v\d\w*
"""
_TWINS = [
    precision + manner
    for precision in ("", "f", "l", "f16", "f32", "f64", "f128", "f32x", "f64x", "64")
    for manner in ("", "_r", "_l", "_unlocked")
]

MACROS = frozenset(_MACROS.split())


def could_be_macro(name: str) -> bool:
    return name in MACROS or name.isupper() or bool(re.fullmatch(_MACRO_FAMILIES, name, re.VERBOSE))


def could_be_global(name: str) -> bool:
    stems = {name.removesuffix(suffix) for suffix in _TWINS}
    is_listed = not stems.isdisjoint(_GLOBALS.split())
    return is_listed or bool(re.fullmatch(_GLOBAL_FAMILIES, name, re.VERBOSE))
