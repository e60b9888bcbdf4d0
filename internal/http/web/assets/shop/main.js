// Puts the shopper page together.

import { fill, h, update } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button, notice } from "../lib/widgets.js";
import { signOut, signedIn, user } from "./api.js";
import { checkInCard } from "./checkin.js";
import { showDeals } from "./deals.js";
import { follow } from "./events.js";
import { inboxCard } from "./inbox.js";
import { onChange, state } from "./state.js";
import { walletCard } from "./wallet.js";

const [account, filters, deals, mine, signIn] = ["account", "filters", "deals", "mine", "sign-in"].map((id) => document.getElementById(id));

function greet() {
  const points = h("small");
  onChange(() => update(points, state.points?.balance > 0 && count(state.points.balance, "point")));
  fill(account, h("p", h("strong", user), points), h("a.button.small.to-wallet", { href: "#mine" }, "Wallet"), button("Sign out", signOut, ".small"));
}

signedIn.onabort = () => {
  fill(account);
  fill(mine, notice("warn", "Your sign-in has run out."), signIn);
  signIn.hidden = false;
};

signIn.hidden = Boolean(user);
await showDeals(filters, deals);
if (user && !signedIn.aborted) {
  greet();
  mine.append(walletCard(), checkInCard(), inboxCard());
  follow();
}
