package doctor

import (
	"context"
	"errors"
	"strings"

	"doorbuster/internal/store"
)

// checkStandbys names the standbys that a commit does not wait for. Without pg_monitor, a role sees only their names.
func (in Installation) checkStandbys(ctx context.Context) Check {
	var behind, hidden []string
	err := in.DB.QueryRow(ctx, `
		SELECT array_agg(name) FILTER (WHERE NOT awaited), array_agg(name) FILTER (WHERE awaited IS NULL) FROM (
			SELECT concat_ws(' at ', coalesce(nullif(application_name, ''), 'unnamed'), host(client_addr)) AS name,
				current_setting('synchronous_standby_names') <> '' AND current_setting('synchronous_commit') <> 'local'
					AND sync_state IN ('sync', 'quorum') AS awaited
			FROM pg_stat_replication r WHERE state IS DISTINCT FROM 'backup'
				AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = r.pid AND slot_type = 'logical')
		) standbys`).Scan(&behind, &hidden)
	switch {
	case err != nil:
		return verdict(Unknown, "%v", err)
	case len(behind) > 0:
		return verdict(Warn, "asynchronous, so a failover to it can lose confirmed claims: %s", strings.Join(behind, ", ")).
			advise("name it in synchronous_standby_names and set synchronous_commit to on, or never promote it")
	case len(hidden) > 0:
		return verdict(Unknown, "this role may not see whether commits wait for %s", strings.Join(hidden, ", ")).advise("grant it pg_monitor")
	}
	return verdict(Pass, "no asynchronous standby is connected")
}

func (in Installation) checkGrants(ctx context.Context) Check {
	switch err := store.RequireClosed(ctx, in.DB); {
	case errors.Is(err, store.ErrOpenTables):
		return verdict(Fail, "%v", err)
	case err != nil:
		return verdict(Unknown, "%v", err)
	}
	return verdict(Pass, "PUBLIC, anon and authenticated have no right on the tables")
}
