// Says how old the figures are, and refreshes them in place. The pages also work without this script.
// The age is counted from the page's arrival, as the reader's clock may differ from the node's.
let arrived = Date.now();
let trouble = "";

function showAge() {
  const age = document.getElementById("age");
  const seconds = Math.round(Number(age.dataset.seconds) + (Date.now() - arrived) / 1000);
  age.textContent = `, ${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`} ago${trouble}`;
  age.classList.toggle("old", seconds >= 60 || Boolean(trouble));
}

async function refresh() {
  const answer = await fetch(location.href).catch(() => null);
  const page = answer?.ok && new DOMParser().parseFromString(await answer.text(), "text/html");
  if (answer?.status === 404) return location.reload(); // that page says what became of the container
  trouble = page ? "" : ". The refresh failed";
  if (page) {
    const [old, fresh] = [document, page].map((each) => each.querySelector("main"));
    const [{ scrollX, scrollY }, focused] = [window, document.activeElement.id];
    // What the reader typed or opened stays as it is.
    for (const form of old.querySelectorAll("form[id]")) fresh.querySelector(`#${form.id}`)?.replaceWith(form);
    for (const open of old.querySelectorAll("details[id][open]")) fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
    old.replaceWith(fresh);
    scrollTo(scrollX, scrollY);
    document.getElementById(focused)?.focus({ preventScroll: true });
    arrived = Date.now();
  }
  showAge();
}

document.addEventListener("click", (event) => {
  if (event.target.id !== "refresh") return;
  event.preventDefault();
  refresh();
});
showAge();
setInterval(showAge, 1000);
