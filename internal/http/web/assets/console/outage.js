// Takes the notice of an outage off the sign-in page once the outage is over.

const askEvery = 2000;
const notice = document.querySelector("[data-ask]");

const answers = () => fetch(notice.dataset.ask, { cache: "no-store", signal: AbortSignal.timeout(4 * askEvery) }).then(({ status }) => status === 204, () => false);

do await new Promise((resolve) => setTimeout(resolve, askEvery));
while (document.hidden || !await answers());

// The session may have outlasted the outage, and then nobody needs to sign in.
if (document.getElementById("key").value) notice.remove();
else location.replace(notice.dataset.next);
