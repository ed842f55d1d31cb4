package cli

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/cluster"
	"github.com/weir/weir/internal/cluster/jetstream"
	"github.com/weir/weir/mview"
)

// clusterFlags say which cluster a server is a member of.
type clusterFlags struct {
	jetstream.Config
	passwordFile string
	snapshot     size
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.snapshot = 64 << 20
	flags.StringVar(&f.URLs, "cluster", "", "be a member of the cluster on the NATS servers at these `URLS`, separated by commas")
	flags.StringVar(&f.Name, "cluster-name", "weir", "start the names of the cluster's subjects and streams with `NAME`")
	flags.StringVar(&f.User, "cluster-user", "", "log in to NATS as `USER`, with the password in WEIR_CLUSTER_PASSWORD or a file")
	flags.StringVar(&f.passwordFile, "cluster-password-file", "", "read that password, or with no user a token, from `FILE`")
	flags.StringVar(&f.CredentialsFile, "cluster-credentials", "", "log in to NATS with this credentials `FILE`")
	flags.StringVar(&f.NKeyFile, "cluster-nkey", "", "log in to NATS with the seed in this `FILE`")
	flags.StringVar(&f.CAFile, "cluster-tls-ca", "", "require TLS of NATS, with certificates from the authority in this PEM `FILE`")
	flags.StringVar(&f.CertFile, "cluster-tls-cert", "", "show NATS the certificate in this PEM `FILE`")
	flags.StringVar(&f.KeyFile, "cluster-tls-key", "", "read that certificate's key from this PEM `FILE`")
	flags.BoolVar(&f.AssumeSync, "cluster-assume-sync", false, "state that the NATS servers have sync_interval: always, if they cannot be asked")
	flags.Var(&f.snapshot, "cluster-snapshot", "save snapshots, and trim the log, once that has grown by this `SIZE`")
}

// private lists the files that clients must not reach.
func (f *clusterFlags) private() []string {
	return []string{f.passwordFile, f.CredentialsFile, f.NKeyFile, f.CAFile, f.CertFile, f.KeyFile}
}

// options connects to the cluster, if there is one.
func (f *clusterFlags) options(cmd *cobra.Command) ([]mview.Option, error) {
	if f.URLs == "" {
		return nil, nil
	}
	secret, err := password("WEIR_CLUSTER_PASSWORD", f.passwordFile)
	if err != nil {
		return nil, err
	}
	if f.User != "" {
		f.Password = secret
	} else {
		f.Token = secret
	}
	backend, err := jetstream.Connect(cmd.Context(), f.Config)
	if err != nil {
		return nil, err
	}
	return []mview.Option{mview.Cluster(cluster.Config{Backend: backend, SnapshotBytes: int64(f.snapshot), Log: newLog(cmd)})}, nil
}
