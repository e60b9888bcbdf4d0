// What the pages know of a claim's status. The server makes statuses.js from the ledger's table.

import { statuses } from "./statuses.js";

export const factsOf = (status) => statuses.find((facts) => facts.status === status);

// A status that a later release has added counts as standing.
export const stands = (claim) => factsOf(claim.status)?.stands ?? true;

export const recordedStatuses = statuses.filter((facts) => facts.recorded).map((facts) => facts.status);
