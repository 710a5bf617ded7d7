"""The fields of forms, data sheets and listings, and how people ask for them."""

from typing import NamedTuple


class Field(NamedTuple):
    """`names` mean the same. `questions` ask for it in other words."""

    kind: str
    names: list[str]
    questions: list[str]


# A line is a kind of value; names; questions.
_FIELDS = """
person; customer, client, bill to, sold to, buyer; Who bought it, Who is billed, Who ordered it
person; author, written by, prepared by; Who wrote it, Who prepared the document
person; manager, supervisor, reports to; Who is in charge, Who do I report to
person; contact, contact person; Who should I contact, Who do I talk to
person; approved by, approver, signed by; Who approved it, Who signed it off
person; patient, patient name; Who was treated, Who is the patient
person; assignee, assigned to, owner; Who is working on it, Who is responsible
person; sender, from; Who sent it, Who is it from
person; recipient, to; Who was it sent to, Who received it
company; supplier, vendor, seller; Who sold it, Which company supplied it
company; manufacturer, maker, brand; Who makes it, Which company built it
company; carrier, courier, shipped via; Who delivers it, Which company ships it
company; employer, company, organisation; Where do they work, Which firm is it
date; date, issue date, issued; When was it issued, What day is it dated
date; due date, payment due, deadline; When is it due, By when must I pay
date; start date, effective date, begins; When does it start, When does it take effect
date; end date, expiry date, valid until; When does it end, When does it expire
date; delivery date, arrival, ETA; When will it arrive, When is it delivered
date; date of birth, born, DOB; When were they born, What is their birthday
date; last updated, revised, modified; When was it last changed, When was it updated
money; total, total due, amount due, grand total; How much do I owe, How much is it altogether
money; subtotal, net amount; How much is it before tax
money; tax, VAT, sales tax; How much tax is charged, How much is the tax
money; price, cost, unit price; How much does it cost, How much is it, How expensive is it
money; shipping, delivery fee, postage; How much does delivery cost, What do I pay for shipping
money; deposit, down payment; How much do I pay up front, How big is the deposit
money; salary, pay, annual wage; How much does it pay, What do they earn
money; rent, monthly rent; How much is the rent, What do I pay each month
percent; discount, reduction; How much do I get off, How big is the discount
percent; interest rate, APR; How much interest is charged
code; invoice number, invoice no, invoice #; Which invoice is this, What is the invoice's number
code; order number, order ID, PO number; Which order is it, What number does the order have
code; reference, ref, case number; What reference should I quote
code; serial number, serial no, S/N; What is the serial
code; model, model number, part number; Which model is it
code; account number, account, policy number; Which account is it
email; email, e-mail, email address; Where do I write to, How can I email them
phone; phone, telephone, tel, mobile; What number do I call, How do I ring them
phone; fax, fax number; Where do I send a fax
url; website, web, homepage, link; Where can I find it online, Which site has it
path; path, directory, folder, file; Where is it stored, Where is it saved
address; address, ship to, delivery address; Where is it sent, Where are they
place; location, venue, city; Where is it, Where does it take place
place; origin, made in, country; Where does it come from, Where is it made
measure; weight, mass; How heavy is it, How much does it weigh
measure; capacity, size, volume; How big is it, How much does it hold
measure; dose, dosage; How much should I take
measure; power, wattage; How much power does it use
measure; length, height; How long is it
duration; warranty, guarantee; How long is it covered, How long is the warranty
duration; notice period, notice; How much notice must I give
duration; term, duration; How long does it last
time; opens, opening time, check-in; When does it open, How early can I come
time; closes, closing time, check-out; When does it close, How late is it open
number; quantity, qty, units; How many are there, How many were ordered
number; port, port number; Which port does it use
number; seats, places, users; How many people can it take
version; version, release; Which version is it
thing; subject, topic, description; What is it about
thing; material, made of; What is it made of
"""
FIELDS = [
    Field(kind, names.split(", "), [f"{question}?" for question in questions.split(", ")])
    for kind, names, questions in (line.split("; ") for line in _FIELDS.strip().split("\n"))
]
