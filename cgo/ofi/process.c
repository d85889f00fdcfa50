// This file keeps libfabric from changing the process's signal handlers, and from leaking
// descriptors to its children.
#define _GNU_SOURCE
#include "shim.h"

#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

// Some providers, and libraries that they pull in, install handlers as they load or
// open an endpoint. Those would take nil dereferences and SIGTERM away from Go.
static struct sigaction saved[NSIG];

void weft_ofi_save_signals(void) {
	for (int s = 1; s < NSIG; s++)
		sigaction(s, NULL, &saved[s]);
}

void weft_ofi_restore_signals(void) {
	for (int s = 1; s < NSIG; s++) {
		struct sigaction now;
		if (sigaction(s, NULL, &now) == 0 && now.sa_handler != saved[s].sa_handler)
			sigaction(s, &saved[s], NULL);
	}
}

#if defined __x86_64__ && defined __LP64__
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GLOB_DAT = R_X86_64_GLOB_DAT };
#define KNOWN_LINKAGE
#elif defined __aarch64__ && defined __LP64__
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GLOB_DAT = R_AARCH64_GLOB_DAT };
#define KNOWN_LINKAGE
#endif

#ifndef KNOWN_LINKAGE

void weft_ofi_close_on_exec(void) {}

#else

// Providers open descriptors without close-on-exec, at moments of their own choosing:
// inside any poll, or on their threads. A child that inherited one would keep a dead
// rank's connections open, and setting the flag afterwards would leave a window. So
// libfabric's own imports of these four functions are bound to versions that set it
// from the start. Nothing else in the process is affected.
//
// An import that cannot be bound is left as it is. That costs little, since a rank's
// death is reported by its control connection, which no child inherits.
static int cloexec_socket(int domain, int type, int protocol) { return socket(domain, type | SOCK_CLOEXEC, protocol); }

static int cloexec_socketpair(int domain, int type, int protocol, int fds[2]) {
	return socketpair(domain, type | SOCK_CLOEXEC, protocol, fds);
}

static int cloexec_accept(int fd, struct sockaddr *addr, socklen_t *len) { return accept4(fd, addr, len, SOCK_CLOEXEC); }

static int cloexec_epoll_create(int size) { return epoll_create1(EPOLL_CLOEXEC); }

static void *replacement(const char *name) {
	return !strcmp(name, "socket")	       ? (void *)cloexec_socket
	       : !strcmp(name, "socketpair")   ? (void *)cloexec_socketpair
	       : !strcmp(name, "accept")       ? (void *)cloexec_accept
	       : !strcmp(name, "epoll_create") ? (void *)cloexec_epoll_create
					       : NULL;
}

// What the dynamic linker knows of a loaded library.
struct object {
	const struct dl_phdr_info *info;
	uintptr_t base, page_size;
	uintptr_t read_only, read_only_end; // the pages made read-only after relocation
	uintptr_t tags[DT_NUM];	      // the dynamic section
};

// glibc relocates the dynamic section's addresses in place, and musl does not.
static void *address(const struct object *o, int tag) {
	return (void *)(o->tags[tag] < o->base ? o->base + o->tags[tag] : o->tags[tag]);
}

static bool in_data_segment(const struct object *o, uintptr_t offset) {
	for (const ElfW(Phdr) *p = o->info->dlpi_phdr; p < o->info->dlpi_phdr + o->info->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && p->p_flags == (PF_R | PF_W) && offset - p->p_vaddr < p->p_memsz)
			return true;
	return false;
}

static void bind_slot(const struct object *o, void **slot, void *function) {
	uintptr_t page = (uintptr_t)slot & -o->page_size;
	bool read_only = page >= o->read_only && page < o->read_only_end;
	// The kernel is asked even for a page that should be writable, so that a loader that
	// protects more than it declares cannot make the store fault.
	if (*slot == function || mprotect((void *)page, o->page_size, PROT_READ | PROT_WRITE))
		return;
	__atomic_store_n(slot, function, __ATOMIC_RELEASE);
	if (read_only)
		mprotect((void *)page, o->page_size, PROT_READ);
}

// Only these two kinds of relocation are sure to be an aligned word that holds the bare
// address of an import.
static void bind_table(const struct object *o, int table, int size) {
	const Elf64_Rela *entries = address(o, table);
	const Elf64_Sym *symbols = address(o, DT_SYMTAB);
	const char *names = address(o, DT_STRTAB);
	for (const Elf64_Rela *r = entries; r < entries + o->tags[size] / sizeof *r; r++) {
		if (ELF64_R_TYPE(r->r_info) != JUMP_SLOT && ELF64_R_TYPE(r->r_info) != GLOB_DAT)
			continue;
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(r->r_info)];
		void *function = replacement(names + symbol->st_name);
		if (function && symbol->st_shndx == SHN_UNDEF && !r->r_addend && in_data_segment(o, r->r_offset))
			bind_slot(o, (void **)(o->base + r->r_offset), function);
	}
}

static int bind_object(struct dl_phdr_info *info, size_t size, void *unused) {
	// A provider that is built apart is named lib<provider>-fi.so.
	const char *file = basename(info->dlpi_name);
	if (!strstr(file, "libfabric.so") && !strstr(file, "-fi.so"))
		return 0;
	struct object o = {.info = info, .base = info->dlpi_addr, .page_size = sysconf(_SC_PAGESIZE)};
	for (const ElfW(Phdr) *p = info->dlpi_phdr; p < info->dlpi_phdr + info->dlpi_phnum; p++) {
		uintptr_t start = o.base + p->p_vaddr;
		if (p->p_type == PT_GNU_RELRO) {
			o.read_only = start & -o.page_size;
			o.read_only_end = (start + p->p_memsz) & -o.page_size;
		} else if (p->p_type == PT_DYNAMIC) {
			for (const ElfW(Dyn) *d = (const ElfW(Dyn) *)start; d->d_tag != DT_NULL; d++)
				if (d->d_tag >= 0 && d->d_tag < DT_NUM)
					o.tags[d->d_tag] = d->d_un.d_val;
		}
	}
	bind_table(&o, DT_JMPREL, DT_PLTRELSZ);
	bind_table(&o, DT_RELA, DT_RELASZ);
	return 0;
}

void weft_ofi_close_on_exec(void) { dl_iterate_phdr(bind_object, NULL); }

#endif
