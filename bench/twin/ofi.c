/*
 * Ping-pong on a bare libfabric provider: no header, no matching, no lock. It
 * is the floor under weft's latency on that provider. The program forks its
 * second rank, binds each to a core and listens on loopback only.
 *
 *	ofi PROVIDER [-ms N] [-from DIR] latency:8 ...
 */
#define _GNU_SOURCE
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "harness.h"

#define CHECK(call) check(call, #call)

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_cq *cq;
static struct fid_av *av;
static struct fid_ep *ep;
static fi_addr_t peer_address;

/* At most one send and one receive are in progress. */
static struct fi_context2 send_context, recv_context;
static int sending, receiving;

static int count;
static char *out, *in;

static void check(long rc, const char *call)
{
	if (rc < 0)
		die("%s: %s", call, fi_strerror(-rc));
}

static void progress(void)
{
	struct fi_cq_entry done;
	ssize_t rc = fi_cq_read(cq, &done, 1);
	if (rc == 1) {
		*(done.op_context == &send_context ? &sending : &receiving) = 0;
	} else if (rc == -FI_EAVAIL) {
		struct fi_cq_err_entry failure = {0};
		CHECK(fi_cq_readerr(cq, &failure, 0));
		die("a transfer failed: %s", fi_strerror(failure.err));
	} else if (rc != -FI_EAGAIN) {
		check(rc, "fi_cq_read");
	}
}

static int must_retry(ssize_t rc)
{
	if (rc == -FI_EAGAIN)
		progress();
	else
		check(rc, "posting a transfer");
	return rc == -FI_EAGAIN;
}

static void post_recv(void *p, size_t n)
{
	receiving = 1;
	while (must_retry(fi_recv(ep, p, n, NULL, FI_ADDR_UNSPEC, &recv_context)))
		;
}

static void await(const int *pending)
{
	while (*pending)
		progress();
}

static void send_and_await(const void *p, size_t n)
{
	sending = 1;
	while (must_retry(fi_send(ep, p, n, NULL, peer_address, &send_context)))
		;
	await(&sending);
}

static void send_quickly(const void *p, size_t n)
{
	if (n > info->tx_attr->inject_size)
		send_and_await(p, n);
	else
		while (must_retry(fi_inject(ep, p, n, peer_address)))
			;
}

/* max_over_ranks does not inject, so nothing is left to progress when it returns. */
static double max_over_ranks(double value)
{
	double got;
	post_recv(&got, sizeof got);
	if (rank == 0)
		send_and_await(&value, sizeof value);
	await(&receiving);
	if (rank == 1)
		send_and_await(&value, sizeof value);
	return got > value ? got : value;
}

static void barrier(void) { max_over_ranks(0); }

static void latency_iteration(void)
{
	post_recv(in, count);
	if (rank == 0)
		send_quickly(out, count);
	await(&receiving);
	if (rank == 1)
		send_quickly(out, count);
}

static double latency(int n)
{
	static struct arena source, destination;
	count = n;
	out = memset(reserve(&source, n), 1, n);
	in = reserve(&destination, n);
	return per_iteration(latency_iteration) / 2;
}

static void bind_to_core(void)
{
	cpu_set_t allowed, mine;
	if (sched_getaffinity(0, sizeof allowed, &allowed))
		die("cannot read the CPU affinity");
	CPU_ZERO(&mine);
	for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && seen++ == rank)
			CPU_SET(cpu, &mine);
	if (sched_setaffinity(0, sizeof mine, &mine))
		die("there is no core for rank %d", rank);
}

static void open_endpoint(const char *provider)
{
	struct fi_info *hints = fi_allocinfo();
	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->fabric_attr->prov_name = strdup(provider);
	const char *node = strcmp(provider, "shm") ? "127.0.0.1" : NULL;
	CHECK(fi_getinfo(FI_VERSION(1, 17), node, NULL, node ? FI_SOURCE : 0, hints, &info));
	fi_freeinfo(hints);

	CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
	CHECK(fi_domain(fabric, info, &domain, NULL));
	CHECK(fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL));
	CHECK(fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &av, NULL));
	CHECK(fi_endpoint(domain, info, &ep, NULL));
	CHECK(fi_ep_bind(ep, &av->fid, 0));
	CHECK(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
	CHECK(fi_enable(ep));
}

static void swap(int channel, char *data, ssize_t size)
{
	if (write(channel, data, size) != size || recv(channel, data, size, MSG_WAITALL) != size)
		die("the other rank has gone");
}

static void exchange_addresses(int channel)
{
	char name[256] = {0};
	CHECK(fi_getname(&ep->fid, name, &(size_t){sizeof name}));
	swap(channel, name, sizeof name);
	if (fi_av_insert(av, name, 1, &peer_address, 0, NULL) != 1)
		die("fi_av_insert refused the other rank's address");
	swap(channel, name, 1); /* nobody sends to a rank that does not know it yet */
}

static void close_endpoint(void)
{
	struct fid *objects[] = {&ep->fid, &av->fid, &cq->fid, &domain->fid, &fabric->fid};
	for (size_t i = 0; i < sizeof objects / sizeof *objects; i++)
		CHECK(fi_close(objects[i]));
	fi_freeinfo(info);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		die("usage: ofi PROVIDER [-ms N] [-from DIR] latency:N ...");
	char **specs = parse_flags(argv + 2);
	int channel[2];
	pid_t child;
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, channel) || (child = fork()) < 0)
		die("cannot start the second rank");
	rank = child == 0;
	ranks = 2;
	peer = rank ^ 1;
	close(channel[peer]);
	if (rank == 1)
		prctl(PR_SET_PDEATHSIG, SIGKILL);

	bind_to_core();
	open_endpoint(argv[1]);
	exchange_addresses(channel[rank]);
	run_all((struct workload[]){{"latency", latency, "us"}, {"warm", warm, "us"}, {0}}, specs);
	swap(channel[rank], &(char){0}, 1);
	close_endpoint();

	int status = 0;
	if (rank == 0)
		waitpid(child, &status, 0);
	return status != 0;
}
