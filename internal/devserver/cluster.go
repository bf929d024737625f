package devserver

import (
	"net/netip"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"
	"google.golang.org/grpc"
)

const clusterName = "active"

// tuning departs from defaults that were chosen for a cluster of many shards.
var tuning = dynamicconfig.StaticClient{
	// At the default of 20, each activity waits about 100 ms to be dispatched.
	dynamicconfig.TransferProcessorMaxPollRPS.Key(): 10_000,
	// At the default, no timer is shorter than a second.
	dynamicconfig.TimerProcessorMaxTimeShift.Key(): 5 * time.Millisecond,

	dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
	dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,

	// The defaults would keep every waiting workflow in memory.
	dynamicconfig.HistoryCacheHostLevelMaxSize.Key():     4096,
	dynamicconfig.EventsHostLevelCacheMaxSizeBytes.Key(): 16 << 20,

	// The HTTP port is only for Nexus. No browser can send this host, so no web page can reach the API there.
	dynamicconfig.FrontendHTTPAllowedHosts.Key(): []string{"no host"},

	// The version check would send a report to Temporal Technologies.
	dynamicconfig.EnableServerVersionCheck.Key(): false,
}

// newTemporal returns a cluster of one: Temporal's four services, which are told
// each other's addresses and so need no membership protocol.
func newTemporal(frontend netip.AddrPort, withNexus bool, database *config.SQL, logger log.Logger, intercept grpc.UnaryServerInterceptor) (temporal.Server, error) {
	localhost := netip.MustParseAddr("127.0.0.1")
	services := map[string]config.Service{}
	hosts := map[primitives.ServiceName]static.Hosts{}
	for name, address := range map[primitives.ServiceName]netip.AddrPort{
		primitives.FrontendService: frontend,
		primitives.HistoryService:  reservePort(localhost),
		primitives.MatchingService: reservePort(localhost),
		primitives.WorkerService:   reservePort(localhost),
	} {
		rpc := config.RPC{BindOnIP: address.Addr().String(), GRPCPort: int(address.Port())}
		if withNexus && name == primitives.FrontendService {
			rpc.HTTPPort = int(reservePort(address.Addr()).Port()) // Temporal sends itself Nexus requests over HTTP
		}
		services[string(name)] = config.Service{RPC: rpc}
		hosts[name] = static.SingleLocalHost(address.String())
	}

	const store = "sqlite"
	return temporal.NewServer(
		temporal.WithConfig(&config.Config{
			Services:     services,
			PublicClient: config.PublicClient{HostPort: frontend.String()},
			Persistence: config.Persistence{
				DefaultStore:     store,
				VisibilityStore:  store,
				NumHistoryShards: 1,
				DataStores:       map[string]config.DataStore{store: {SQL: database}},
			},
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10,
				MasterClusterName:        clusterName,
				CurrentClusterName:       clusterName,
				ClusterInformation: map[string]cluster.ClusterInformation{
					clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: frontend.String()},
				},
			},
		}),
		temporal.ForServices(temporal.DefaultServices),
		temporal.WithStaticHosts(hosts),
		temporal.WithDynamicConfigClient(tuning),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithChainedFrontendGrpcInterceptors(intercept),
		temporal.WithLogger(logger),
	)
}
