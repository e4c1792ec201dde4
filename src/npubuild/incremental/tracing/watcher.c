/* Preloaded into every process of a traced command. It logs each use of a path, and then calls the C library.
 *
 * A note is a letter, a text and a zero byte, appended to the file that NPUBUILD_WATCH names. log.py lists the
 * letters. A wrapper may run after vfork or in a signal handler, so it allocates nothing and holds no lock.
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VARIABLE "NPUBUILD_WATCH"
#define PYTHON_REPORTS_SIZES "/npubuild/python-reports-sizes"
#define ASKS_FOR_SIZE 0x600 /* STATX_SIZE | STATX_BLOCKS */
#define SLOTS 32768

typedef unsigned long Hash;
typedef long (*Function)(long, long, long, long, long, long);

static char log_file[PATH_MAX];
static Hash noted[SLOTS];

static const char *value_in(char **env, const char *name)
{
    size_t length = strlen(name);
    for (; env && *env; env++) {
        if (!strncmp(*env, name, length) && (*env)[length] == '=') return *env + length + 1;
    }
    return NULL;
}

static int is_watching(void)
{
    const char *given = log_file[0] ? NULL : value_in(environ, VARIABLE);
    if (given) strncpy(log_file, given, PATH_MAX - 1);
    return log_file[0];
}

/* The log is opened for each note, since programs close descriptors that they do not know. */
static void note(char letter, const char *text)
{
    char line[PATH_MAX + 32];
    size_t length = strnlen(text, sizeof line - 2);
    line[0] = letter;
    memcpy(line + 1, text, length);
    line[length + 1] = 0;
    int log = syscall(SYS_openat, AT_FDCWD, log_file, O_WRONLY | O_APPEND | O_CLOEXEC);
    /* Delete a log that lacks an entry, so that it is not trusted. */
    if (syscall(SYS_write, log, line, length + 2) != (long)length + 2) syscall(SYS_unlinkat, AT_FDCWD, log_file, 0);
    syscall(SYS_close, log);
}

static void note_process(char letter, long pid)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", pid);
    note(letter, text);
}

/* FNV-1a */
static Hash hash_of(char letter, const char *text)
{
    Hash hash = 14695981039346656037UL;
    for (char next = letter; next; next = *text++) hash = (hash ^ (unsigned char)next) * 1099511628211UL;
    return hash;
}

static void note_once(char letter, const char *text)
{
    Hash hash = hash_of(letter, text);
    if (noted[hash % SLOTS] != hash) note(letter, text);
    noted[hash % SLOTS] = hash;
}

static int look(const char *path, struct stat *info)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, info, AT_SYMLINK_NOFOLLOW) == 0;
}

static int path_of_descriptor(int descriptor, char *path)
{
    char link[40];
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = 0;
    return path[0] == '/';
}

static int make_absolute(int folder, const char *name, char *path)
{
    if (!name || !name[0]) return 0;
    path[0] = 0;
    if (name[0] != '/') {
        int is_known = folder == AT_FDCWD ? syscall(SYS_getcwd, path, PATH_MAX) > 0 : path_of_descriptor(folder, path);
        if (!is_known) return 0;
    }
    if (strlen(path) + strlen(name) + 2 > PATH_MAX) {
        note('B', "a path is too long");
        return 0;
    }
    if (name[0] != '/') strcat(path, "/");
    strcat(path, name);
    return 1;
}

/* A compiler looks for each header in every folder. One missing folder stands for all that is missing inside it. */
static void note_missing(char *path)
{
    struct stat info;
    for (char *slash; (slash = strrchr(path, '/')) > path;) {
        *slash = 0;
        if (look(path, &info)) {
            *slash = '/';
            break;
        }
    }
    note_once('A', path);
}

static void used(char letter, long folder, long name)
{
    char path[PATH_MAX];
    struct stat info;
    if (!make_absolute(folder, (const char *)name, path)) return;
    if (!look(path, &info)) note_missing(path);
    else if (letter == 'R' || letter == 'L') note(letter, path);  /* sitecustomize.py tells these apart, one by one */
    else note_once(letter, path);
}

/* What a program does with the size that stat gives it cannot be seen, so asking for it counts as reading the file.
 * Shells and make ask only what a file is, whether it is empty, and how old. For CMake and Python, log.py decides. */
static enum { AS_READ, NOT_USED, BY_CMAKE, BY_PYTHON } sizes;

static int is_program(const char *name) { return !strcmp(program_invocation_short_name, name); }

static void choose_how_sizes_count(void)
{
    if (is_program("sh") || is_program("bash") || is_program("dash")) sizes = NOT_USED;
    if (is_program("make") || is_program("gmake")) sizes = NOT_USED;
    if (is_program("cmake") || is_program("cmake3")) sizes = BY_CMAKE;
}

static void examined(long folder, long name, int flags)
{
    char path[PATH_MAX], text[PATH_MAX + 24];
    struct stat info;
    if (name && !strcmp((const char *)name, PYTHON_REPORTS_SIZES)) {
        sizes = BY_PYTHON;
        return;
    }
    used('P', folder, name);
    if (sizes == NOT_USED || !make_absolute(folder, (const char *)name, path)) return;
    if (syscall(SYS_newfstatat, AT_FDCWD, path, &info, flags & AT_SYMLINK_NOFOLLOW) || !S_ISREG(info.st_mode)) return;
    snprintf(text, sizeof text, "%lu %s", sizes == BY_PYTHON ? (unsigned long)info.st_ino : 0, path);
    if (sizes == AS_READ) note('R', path);
    else note_once('G', text);
}

static void copy_file(const char *path, const char *copy, mode_t mode)
{
    int from = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    int to = syscall(SYS_openat, AT_FDCWD, copy, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, (mode & 0777) | S_IRUSR);
    while (syscall(SYS_sendfile, to, from, NULL, 1 << 30) > 0) continue;
    syscall(SYS_close, from);
    syscall(SYS_close, to);
}

/* Keep a copy of the old content beside the log, since it may be one of the command's inputs. */
static void note_change(const char *path, int is_in_place)
{
    char kept[PATH_MAX + 20], text[PATH_MAX + 20];
    struct stat info;
    Hash hash = hash_of('W', path);
    snprintf(kept, sizeof kept, "%s-%016lx", log_file, hash);
    int exists = look(path, &info);
    if (exists && S_ISLNK(info.st_mode)) note('U', path);
    if (exists && S_ISDIR(info.st_mode)) {
        syscall(SYS_mkdirat, AT_FDCWD, kept, 0700);
    } else if (exists && (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode))) {
        if (is_in_place || syscall(SYS_linkat, AT_FDCWD, path, AT_FDCWD, kept, 0)) copy_file(path, kept, info.st_mode);
    } else if (exists) {
        return;
    }
    snprintf(text, sizeof text, "%016lx%s", hash, path);
    note(exists ? 'W' : 'N', text);
}

static void replaced(long folder, long name)
{
    char path[PATH_MAX];
    if (make_absolute(folder, (const char *)name, path)) note_change(path, 0);
}

/* Creating a path that exists, or deleting one that does not, is only a test of its existence. */
static void changed_if(int must_exist, long folder, long name)
{
    char path[PATH_MAX];
    struct stat info;
    if (!make_absolute(folder, (const char *)name, path)) return;
    if (look(path, &info) == must_exist) note_change(path, 0);
    else used('P', folder, name);
}

static void made(long folder, long name) { changed_if(0, folder, name); }

static void deleted(long folder, long name) { changed_if(1, folder, name); }

static void moved(long from_folder, long from, long to_folder, long to)
{
    used('R', from_folder, from);
    used('T', from_folder, from);
    deleted(from_folder, from);
    replaced(to_folder, to);
    char path[PATH_MAX];
    if (make_absolute(to_folder, (const char *)to, path)) note('D', path);
}

static void opened(long folder, long name, int flags)
{
    char path[PATH_MAX];
    struct stat info;
    int is_written = (flags & O_ACCMODE) != O_RDONLY || flags & O_CREAT;
    if (flags & (O_DIRECTORY | O_PATH)) return used('P', folder, name);
    if (!is_written) return used('R', folder, name);
    if (flags & O_EXCL) return made(folder, name);
    if (!(flags & O_TRUNC)) used('R', folder, name);
    if (!make_absolute(folder, (const char *)name, path)) return;
    if (look(path, &info) && S_ISLNK(info.st_mode)) {  /* the file that it leads to is written */
        int target = syscall(SYS_openat, AT_FDCWD, path, O_PATH | O_CLOEXEC);
        int is_a_file = path_of_descriptor(target, path);
        syscall(SYS_close, target);
        if (target < 0) note('B', "a file is made through a link");
        if (!is_a_file) return;
        used('P', folder, name);
    }
    note_change(path, 1);
}

static void opened_stream(long name, long how)
{
    const char *mode = (const char *)how;
    int flags = strchr(mode, '+') ? O_RDWR : O_RDONLY;
    if (mode[0] != 'r') flags = O_WRONLY | O_CREAT | (mode[0] == 'w' ? O_TRUNC : 0);
    opened(AT_FDCWD, name, flags);
}

static void asked(long folder, long name, int mode) { used(mode & X_OK ? 'X' : 'P', folder, name); }

static void listed(int descriptor)
{
    char path[PATH_MAX];
    if (path_of_descriptor(descriptor, path)) note('L', path);
}

/* Inside the C library, glob calls none of these wrappers, unless its caller hands it functions to use. */
static void globbed(long pattern, int flags)
{
    char path[PATH_MAX];
    if (flags & GLOB_ALTDIRFUNC || !make_absolute(AT_FDCWD, (const char *)pattern, path)) return;
    *strrchr(path, '/') = 0;
    if (strpbrk(path, "*?[{~")) note('B', "glob() walks through folders");
    else used('L', AT_FDCWD, (long)path);
}

/* The loader and the locale functions open files without these wrappers, and leave them mapped. */
static void note_mapped_files(void)
{
    char text[2 * PATH_MAX];
    long filled = 0, more;
    int maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0) note('B', "/proc cannot be read");
    while ((more = syscall(SYS_read, maps, text + filled, sizeof text - filled)) > 0) {
        char *line = text, *end;
        filled += more;
        for (; (end = memchr(line, '\n', text + filled - line)); line = end + 1) {
            *end = 0;
            if (strchr(line, '/') && !strstr(line, " (deleted)")) note_once('R', strchr(line, '/'));
        }
        filled -= line - text;
        memmove(text, line, filled);
    }
    syscall(SYS_close, maps);
}

/* Log each place up to the first that has the library. Log the file, since another machine may have an empty folder. */
static void note_search_for(const char *library, const Dl_serinfo *folders)
{
    char name[PATH_MAX], path[PATH_MAX];
    struct stat info;
    for (unsigned i = 0; i < folders->dls_cnt; i++) {
        snprintf(name, sizeof name, "%s/%s", folders->dls_serpath[i].dls_name, library);
        if (!make_absolute(AT_FDCWD, name, path)) continue;
        note_once('P', path);
        if (look(path, &info)) return;
    }
}

static void note_searches_of(struct link_map *user)
{
    Dl_serinfo size;
    if (!user->l_ld || dlinfo(user, RTLD_DI_SERINFOSIZE, &size)) return;
    Dl_serinfo *folders = alloca(size.dls_size);
    *folders = size;
    if (dlinfo(user, RTLD_DI_SERINFO, folders)) return;
    const char *names = NULL;
    for (ElfW(Dyn) *entry = user->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_STRTAB) names = (const char *)entry->d_un.d_ptr;
    }
    /* The loader has made it an address, unless the section is read-only. */
    if ((ElfW(Addr))names < user->l_addr) names += user->l_addr;
    for (ElfW(Dyn) *entry = user->l_ld; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == DT_NEEDED) note_search_for(names + entry->d_un.d_val, folders);
    }
}

/* A new library in an earlier folder would hide one that is loaded now. This allocates, so it is not for a wrapper. */
static void note_library_searches(void)
{
    for (struct link_map *user = _r_debug.r_map; user; user = user->l_next) note_searches_of(user);
}

__attribute__((constructor)) static void started(void)
{
    int error = errno;
    if (is_watching()) {
        note_process('S', getpid());
        choose_how_sizes_count();
        note_mapped_files();
        note_library_searches();
        if (dlsym(RTLD_DEFAULT, "crosscall2")) note('B', "a Go program does without the C library");
        dlerror();
    }
    errno = error;
}

__attribute__((destructor)) static void ending(void)
{
    if (!is_watching()) return;
    note_mapped_files();
    note_library_searches();
}

static void executed(const char *name, int is_searched)
{
    char path[PATH_MAX];
    const char *folders = value_in(environ, "PATH");
    if (is_searched && !strchr(name, '/')) {
        for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
            int length = strcspn(folders, ":");
            snprintf(path, sizeof path, "%.*s%s%s", length, folders, length ? "/" : "", name);
            if (!syscall(SYS_faccessat, AT_FDCWD, path, X_OK)) break;
            used('X', AT_FDCWD, (long)path);
            if (!*(folders += length)) return;
        }
        name = path;
    }
    used('X', AT_FDCWD, (long)name);
    used('R', AT_FDCWD, (long)name);
}

/* npubuild's own helper is started with the variable set to nothing. */
static int is_followed(long env)
{
    const char *given = value_in((char **)env, VARIABLE);
    return is_watching() && (!given || given[0]);
}

static long call_next(Function *next, const char *name, long a, long b, long c, long d, long e, long f)
{
    /* Programs built for an older C library call functions that a newer one has only under a version. */
    static const char *versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"};
    if (!*next) {
        int error = errno;
        *next = (Function)dlsym(RTLD_NEXT, name);
        for (int i = 0; i < 3 && !*next; i++) *next = (Function)dlvsym(RTLD_NEXT, name, versions[i]);
        errno = error;
    }
    if (*next) return (*next)(a, b, c, d, e, f);
    errno = ENOSYS;
    return -1;
}

/* On x86_64 and aarch64, the arguments of all these functions are passed as six longs would be. */
#define DEFINE(name) \
    static Function next_##name; \
    long wrap_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
    long wrap_##name(long a, long b, long c, long d, long e, long f)
#define NEXT(name) call_next(&next_##name, #name, a, b, c, d, e, f)
#define KEEPING_ERRNO(statement) \
    if (is_watching()) { \
        int error = errno; \
        statement; \
        errno = error; \
    }
#define WRAP(name, before) \
    DEFINE(name) \
    { \
        KEEPING_ERRNO(before) \
        return NEXT(name); \
    }
#define WRAP_WITH_64(name, before) WRAP(name, before) WRAP(name##64, before)

WRAP_WITH_64(open, opened(AT_FDCWD, a, b))
WRAP_WITH_64(openat, opened(a, b, c))
WRAP(__open_2, opened(AT_FDCWD, a, b))
WRAP(__open64_2, opened(AT_FDCWD, a, b))
WRAP(__openat_2, opened(a, b, c))
WRAP(__openat64_2, opened(a, b, c))
WRAP(posix_spawn_file_actions_addopen, opened(AT_FDCWD, c, d))
WRAP_WITH_64(creat, opened(AT_FDCWD, a, O_WRONLY | O_TRUNC))
WRAP_WITH_64(truncate, opened(AT_FDCWD, a, O_WRONLY))
WRAP_WITH_64(fopen, opened_stream(a, b))
WRAP_WITH_64(freopen, opened_stream(a, b))

WRAP_WITH_64(stat, examined(AT_FDCWD, a, 0))
WRAP_WITH_64(lstat, examined(AT_FDCWD, a, AT_SYMLINK_NOFOLLOW))
WRAP_WITH_64(fstatat, examined(a, b, d))
WRAP_WITH_64(__xstat, examined(AT_FDCWD, b, 0))
WRAP_WITH_64(__lxstat, examined(AT_FDCWD, b, AT_SYMLINK_NOFOLLOW))
WRAP_WITH_64(__fxstatat, examined(b, c, e))
WRAP(statx, d & ASKS_FOR_SIZE ? examined(a, b, c) : used('P', a, b))
WRAP(readlink, used('P', AT_FDCWD, a))
WRAP(readlinkat, used('P', a, b))
WRAP(__readlink_chk, used('P', AT_FDCWD, a))
WRAP(__realpath_chk, used('P', AT_FDCWD, a))
WRAP(canonicalize_file_name, used('P', AT_FDCWD, a))
WRAP(chdir, used('P', AT_FDCWD, a))
WRAP(access, asked(AT_FDCWD, a, b))
WRAP(eaccess, asked(AT_FDCWD, a, b))
WRAP(euidaccess, asked(AT_FDCWD, a, b))
WRAP(faccessat, asked(a, b, c))

WRAP(opendir, used('L', AT_FDCWD, a))
WRAP_WITH_64(scandir, used('L', AT_FDCWD, a))
WRAP_WITH_64(scandirat, used('L', a, b))
WRAP(fdopendir, listed(a))
WRAP(getdents64, listed(a))
WRAP_WITH_64(glob, globbed(a, b))
WRAP_WITH_64(ftw, note('B', "ftw() walks through folders"))
WRAP_WITH_64(nftw, note('B', "nftw() walks through folders"))
WRAP(fts_open, note('B', "fts_open() walks through folders"))
WRAP(fts64_open, note('B', "fts_open() walks through folders"))

WRAP(mkdir, made(AT_FDCWD, a))
WRAP(mkdirat, made(a, b))
WRAP(symlink, made(AT_FDCWD, b))
WRAP(symlinkat, made(b, c))
WRAP(link, used('R', AT_FDCWD, a); made(AT_FDCWD, b))
WRAP(linkat, used('R', a, b); made(c, d))
WRAP(unlink, deleted(AT_FDCWD, a))
WRAP(unlinkat, deleted(a, b))
WRAP(remove, deleted(AT_FDCWD, a))
WRAP(rmdir, deleted(AT_FDCWD, a))
WRAP(rename, moved(AT_FDCWD, a, AT_FDCWD, b))
WRAP(renameat, moved(a, b, c, d))
WRAP(renameat2, moved(a, b, c, d))
WRAP(chmod, used('M', AT_FDCWD, a))
WRAP(fchmodat, used('M', a, b))

WRAP(dlclose, note_mapped_files())
WRAP(_exit, note_mapped_files())

/* Before glibc 2.36, dlsym gives the oldest realpath, which needs a buffer. */
DEFINE(realpath)
{
    if (!b) return wrap_canonicalize_file_name(a, b, c, d, e, f);
    KEEPING_ERRNO(used('P', AT_FDCWD, a))
    return NEXT(realpath);
}

DEFINE(getenv)
{
    KEEPING_ERRNO(note_once('V', (const char *)a))
    (void)next_getenv;
    return (long)value_in(environ, (const char *)a);
}

static void made_temporary(long name)
{
    char text[PATH_MAX + 16] = "0000000000000000";
    if (make_absolute(AT_FDCWD, (const char *)name, text + 16)) note('N', text);
}

/* The name is known only afterwards. */
#define WRAP_TEMPORARY(name) \
    DEFINE(name) \
    { \
        long result = NEXT(name); \
        KEEPING_ERRNO(made_temporary(a)) \
        return result; \
    }

WRAP_TEMPORARY(mkstemp) WRAP_TEMPORARY(mkstemp64) WRAP_TEMPORARY(mkstemps) WRAP_TEMPORARY(mkstemps64)
WRAP_TEMPORARY(mkostemp) WRAP_TEMPORARY(mkostemp64) WRAP_TEMPORARY(mkostemps) WRAP_TEMPORARY(mkostemps64)
WRAP_TEMPORARY(mkdtemp)

/* A program that is started, and does not then log its own start, cannot be traced. */
#define WRAP_EXEC(name, env, before) \
    DEFINE(name) \
    { \
        if (!is_followed((long)env)) return NEXT(name); \
        KEEPING_ERRNO(before; note_mapped_files(); note_process('E', getpid())) \
        long result = NEXT(name); \
        KEEPING_ERRNO(note_process('F', getpid())) \
        return result; \
    }
#define WRAP_SPAWN(name, is_searched) \
    DEFINE(name) \
    { \
        if (!is_followed(f)) return NEXT(name); \
        KEEPING_ERRNO(executed((const char *)b, is_searched)) \
        int child, failure = call_next(&next_##name, #name, (long)&child, b, c, d, e, f); \
        if (!failure && a) *(int *)a = child; \
        if (!failure) KEEPING_ERRNO(note_process('K', child)) \
        return failure; \
    }

WRAP_EXEC(execve, c, executed((const char *)a, 0))
WRAP_EXEC(execv, environ, executed((const char *)a, 0))
WRAP_EXEC(execvpe, c, executed((const char *)a, 1))
WRAP_EXEC(execvp, environ, executed((const char *)a, 1))
WRAP_EXEC(fexecve, c, (void)0)
WRAP_EXEC(execveat, d, used('R', a, b))
WRAP_SPAWN(posix_spawn, 0)
WRAP_SPAWN(posix_spawnp, 1)

/* These functions take their arguments one by one, and inside the C library they would go past the wrappers above. */
#define WRAP_EXEC_OF_WORDS(name, through, env) \
    int wrap_##name(const char *program, ...) __asm__(#name); \
    int wrap_##name(const char *program, ...) \
    { \
        va_list rest; \
        int count = 1; \
        va_start(rest, program); \
        while (va_arg(rest, char *)) count++; \
        va_end(rest); \
        char *words[count]; \
        va_start(rest, program); \
        for (int i = 0; i < count; i++) words[i] = va_arg(rest, char *); \
        char **variables = env; \
        va_end(rest); \
        return wrap_##through((long)program, (long)words, (long)variables, 0, 0, 0); \
    }

WRAP_EXEC_OF_WORDS(execl, execve, environ)
WRAP_EXEC_OF_WORDS(execlp, execvpe, environ)
WRAP_EXEC_OF_WORDS(execle, execve, va_arg(rest, char **))
