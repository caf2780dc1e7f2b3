// Model-labelled pairs, shared by the tests with and without a real model.
const pairs = (lines) =>
  lines
    .trim()
    .split("\n")
    .map((line) => line.trim().split(" | "))

export const different = {
  numbers: pairs(`
    top 5 customers | top 10 customers
    top five customers | who are the top six customers
    refund $10.50 | refund $1050
    refund $20 | refund €20
    set the offset to -5 | set the offset to 5
    orders above 100 | orders above
    convert 5 miles | please convert 5 feet for the report
    divide 10 by 2 | divide 2 by 10
    what is (2+3)*4 | what is 2+3*4
    what is 5 - 3 | what is 5 3
    rows where total > 5 | rows where total < 5
    meeting in 5 minutes | meeting for 5 minutes
    exactly 5 items | about 5 items
    take 5 mg daily | take 5 Mg daily
    a 5 MB file | a 5 Mb file
    the second invoice | the third invoice
    two hundred seats | two thousand seats`),
  "dates and time words": pairs(`
    Q2 revenue | Q3 revenue
    sales today | what were sales yesterday
    revenue last month | revenue this month
    revenue this week | revenue this year
    orders on 2027-01-02 | orders on 2027-02-01
    meetings on monday | any meetings on tuesday
    sales in may | sales
    sales in March | sales in May
    wake me at 7 am | wake me at 7 pm
    wake me at 7 am | wake me at 7
    revenue this month | revenue per month
    revenue this year | revenue for the year
    orders that shipped | orders that will ship
    who approved the deploy | who approves the deploy
    daily report | weekly report
    who is the president | who was the president
    where did I park | where can I park
    who did I call | who should I call
    have I paid the fee | should I pay the fee
    I have paid the bill | I will pay the bill
    has the order shipped | can the order ship
    has it shipped yet | has it shipped`),
  identifiers: pairs(`
    status of order A-1042 | status of order A-1043
    open file aB3x | open file Ab3x
    mail ann@example.com | mail anne@example.com
    read /etc/app.conf | read etc/app.conf
    fetch /api/steps | fetch /api/instructions
    docs for getUser | docs for getUsers
    status of order ABC | status of order abc
    status of order AbC | status of order ABC
    learn C++ | learn C#
    learn C | learn C++
    search for "the who" | search for "the why"
    price of plan A | price of plan
    price of plan a | price of plan b
    react with 👍 | react with 👎`),
  names: pairs(`
    weather in Paris | weather in London
    weather in paris | how is the weather looking over in london
    Alice's open tickets | open tickets of Bob
    email Daniel | email Danielle
    email daniel | email danielle
    invoices for acme | invoices
    jobs in the US | jobs
    WHO guidelines | guidelines
    weather in Austria | weather in Australia
    what is my address | what is your address
    my bookings | our bookings
    show his orders | show her orders
    北京的天气 | 上海的天气`),
  negation: pairs(`
    orders that shipped | orders that have not shipped
    why does it work | why doesnt it work
    I can log in | I can’t log in
    recipes with nuts | recipes without nuts
    paid but not shipped | shipped but not paid
    not paid and shipped | paid and not shipped
    customers who ordered | customers who never ordered
    refundable fares | non-refundable fares
    gluten bread | gluten-free bread
    Rechnungen die bezahlt sind | Rechnungen die nicht bezahlt sind`),
  opposites: pairs(`
    paid invoices | unpaid invoices
    invoices | unpaid invoices
    enable alerts | what is the way to disable alerts
    turn on the lights | turn off the lights
    log in | log out
    is the flag on | is the flag
    how to import contacts | best method to export contacts
    cheapest flight | most expensive flight
    sort ascending | sort descending
    buy shares | I want to sell shares quickly
    orders before the launch | orders after the launch
    red and blue shirts | red or blue shirts
    is the soup edible | is the soup poisonous
    tighten the bolt | how do I loosen the bolt
    open tickets | tickets
    used cars | cars
    delete all drafts | delete drafts`),
  direction: pairs(`
    flights from Paris to London | flights from London to Paris
    flights from Paris to London | flights to Paris from London
    transfer to savings | transfer from savings
    Alice owes Bob | Bob owes Alice
    dog bites man | man bites dog
    Alice paid Bob | Alice was paid by Bob
    convert celsius to fahrenheit | convert fahrenheit to celsius
    how do I convert inches to centimeters | how to convert centimeters to inches
    convert inches to centimeters | I plan to convert centimeters to inches
    flights to Paris | Paris flights
    transfer from savings | savings transfer
    how to transfer to savings | how to transfer savings
    messages to bob | messages about bob
    how to copy files to the server | how to copy files on the server
    restart the server if the build fails | restart the build if the server fails
    if the build fails, restart the server | restart the build if the server fails
    I want you to call me | I want to call you
    can you call me | can I call you
    how do I pay with my card | how do I pay my card
    copy a to b | copy b to a
    chocolate milk | milk chocolate
    people I follow | people who follow me
    USD EUR rate | EUR USD rate
    what do I owe you | what do you owe me
    money I owe Bob | money Bob owes me
    who does Alice manage | who manages Alice
    the manager of the assistant | the assistant of the manager
    my boss's wife | my wife's boss
    my boss's wife | the boss of my wife
    is tea better than coffee | is coffee better than tea`),
  "singular and plural": pairs(`
    list user | list users
    delete a backup | delete backups
    delete the backup | delete the backups
    drop the index | drop the indexes
    mark ticket urgent | mark tickets urgent
    which user is admin | which users are admin
    how do I delete my backup | how do I delete my backups
    show the policy | show the policies
    dose for the child | dose for the children`),
  questions: pairs(`
    when is the meeting | where is the meeting
    how do I reset my password | why do I reset my password
    how many steps today | how many instructions today
    did I put bread on my list | put bread on my list
    can I take aspirin | should I take aspirin
    how much can I spend | how much should I spend
    how many cards can I have | how many cards do I have
    should I take aspirin | do I take aspirin
    how long is the flight | when is the flight
    refund order | refunded orders
    hello | thanks`),
}

export const reworded = pairs(`
  how do I reset my password | password reset steps
  how do I reset my password | How can I reset my password?
  how do I reset my password | steps for resetting my password
  how do I reset my password | HOW DO I RESET MY PASSWORD
  how do I reset my password | How Do I Reset My Password
  how do I reset my password | I need to reset my password, please
  what is the refund policy | tell me about the refund policy
  weather in Paris | what's the weather like in paris?
  Paris weather today | what is the weather in Paris today
  flights from Paris to London | flights to London from Paris
  top 5 customers | show me the top five customers
  orders over 1,000 | list orders over 1000
  Q2 revenue | revenue for q2
  show me yesterday's orders | orders from yesterday
  how do I rotate an API key | how to rotate an api key
  how do I restart a pod | how to restart pods
  how to reset password | password reset steps
  unpaid invoices | which invoices are unpaid
  why can't I log in | why cannot I log in?
  delete my account | how do I remove my account
  where is order A-1042 | could you tell me where order A-1042 is
  find cheap flights to Rome | search for cheap flights to Rome
  how to convert currency | how do I convert currencies
  show my reminder list | show my list of reminders
  if I cancel, can I get a refund | can I get a refund if I cancel
  I would like a new badge | I need a new badge
  I need you to restart the server | please restart the server
  tell me if I can bring a dog | am I allowed to bring a dog
  help me figure out why the build failed | why did the build fail
  what type of oil does it need | what kind of oil does it need
  how do I change my card PIN | how do I change the PIN on my card
  cancel my subscription | how can I cancel the subscription`)
