// What the pages know of a claim's status. The server makes statuses.js from the ledger's table.

import { statuses } from "./statuses.js";

export const factsOf = (status) => statuses.find((facts) => facts.status === status);

export const recordedStatuses = statuses.filter((facts) => facts.recorded).map((facts) => facts.status);

export const stands = ({ status }) => factsOf(status)?.stands;
